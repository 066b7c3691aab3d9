use super::*;

fn array() -> Value {
    json!({"format": "json", "fields": {"id": "int"}})
}

#[tokio::test]
async fn an_array_may_be_laid_out_in_any_way() {
    let objects = json!([{"id": 1, "x": "]}\"\\"}, {"x": [{"id": 9}, {}], "id": 2}]);
    let (first, second) = (&objects[0], &objects[1]);
    for text in [
        objects.to_string(),
        format!("\u{FEFF}{objects:#}\n").replace('\n', "\r\n"),
        format!("[{first}]\n[]\n[{second}]"),
        format!("{first:#}\n{second:#}\n"),
    ] {
        let read = read(&text, array()).await.unwrap();
        assert_eq!((read.rows, read.rejects), (vec![json!({"id": 1}), json!({"id": 2})], vec![]), "{text}");
    }
}

#[tokio::test]
async fn a_bad_element_says_why_and_spares_its_neighbours() {
    for (element, says) in [
        (r#"{"id":"2"}"#, "field `id` is \"2\""),
        (r#"{"id":2,}"#, "not JSON"),
        (r#"{"id":2"#, "lacks a bracket or quote"),
        (r#"{"id":2,"x":"y}"#, "not JSON"),
        ("[2]", "not a JSON object"),
        ("null", "not a JSON object"),
    ] {
        let read = read(format!("[{{\"id\":1}},\n{element},\n{{\"id\":3}}]"), array()).await.unwrap();
        assert_eq!((&read.numbers[..], read.rejected_places()), (&[1, 3][..], vec!["line 2, record 2"]), "{element}");
        assert_says(&read.rejects[0].reason, says);
    }
}

#[tokio::test]
async fn an_array_that_is_cut_short_or_wrapped_is_reported_once() {
    for (text, rows, says) in [
        (r#"[{"id":1},"#, 1, "cut short"),
        (r#"[{"id":1},{"id":2"#, 1, "cut short"),
        (r#"{"data":[{"id":1}]}"#, 0, "an array inside it"),
    ] {
        let read = read(text, array()).await.unwrap();
        assert_eq!((read.rows.len(), read.rejects.len()), (rows, 1), "{text}");
        assert_says(&read.rejects[0].reason, says);
    }
}
