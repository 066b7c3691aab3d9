use super::*;

fn jsonl(fields: Value) -> Value {
    json!({"format": "jsonl", "fields": fields})
}

#[tokio::test]
async fn every_type_reads_back_as_a_sink_writes_it() {
    let fields =
        json!({"b": "bool", "i": "int", "f": "float?", "t": "text", "y": "bytes", "at": "timestamp", "j": "json"});
    let rows = [
        json!({"b": true, "i": i64::MIN, "f": 0.1, "t": "嵐\n\"", "y": "AP8=", "at": "2024-03-01T12:00:00.000001Z", "j": [{}]}),
        json!({"b": false, "i": i64::MAX, "f": null, "t": "", "y": "", "at": "1969-12-31T23:59:59.5Z", "j": null}),
        json!({"b": false, "i": 0, "f": "NaN", "t": "x", "y": "", "at": "0001-01-01T00:00:00Z", "j": "text"}),
    ];
    let text: String = rows.iter().map(|row| format!("{row}\n")).collect();
    assert_eq!(read(text, jsonl(fields)).await.unwrap().rows, rows);
}

#[tokio::test]
async fn spellings_of_one_record_give_one_row() {
    let lines = [
        r#"{"id":7,"at":"2024-03-01T12:00:00Z","note":null}"#,
        "",
        r#"  { "at" : "2024-03-01 21:00:00+09:00" , "id" : 7.0 }  "#,
        "\u{FEFF}{\"ID\":7e0,\" At \":\"2024-03-01t12:00:00.000z\"}",
        " \t",
        r#"{"Id":1,"\u0069d":7,"other":{"id":2},"at":1709294400000}"#,
    ];
    let mut config = jsonl(json!({"id": "int", "at": "timestamp", "note": "text?"}));
    config["time-unit"] = json!("ms");
    let read = read(lines.join("\r\n"), config).await.unwrap();
    assert_eq!(read.rows, vec![json!({"id": 7, "at": "2024-03-01T12:00:00Z", "note": null}); 4]);
    assert_eq!(read.numbers, [1, 3, 4, 6]);
}

#[tokio::test]
async fn a_bad_record_says_why_and_spares_its_neighbours() {
    let deep = format!(r#"{{"name":"x","id":1,"other":{}}}"#, "[".repeat(100_000));
    for (line, reason) in [
        (r#"{"name":"x"}"#, "field `id` is missing; to allow that, declare it as `int?`"),
        (r#"{"name":"x","id":null}"#, "field `id` is null"),
        (r#"{"name":"x","id":"1"}"#, "is a string, not an int"),
        (r#"{"name":"x","id":1.5}"#, "is not a whole number"),
        (r#"{"name":"x","id":9223372036854775808}"#, "does not fit"),
        (r#"{"name":"x","id":1,"id":2}"#, "field `id` is in the record twice"),
        (r#"{"name":5,"id":1}"#, "field `name` is 5, which is not text"),
        (r#"{"name":"\ud800","id":1}"#, "surrogate"),
        (r#"{"id":1,"at":"2024-03-01 12:00:00"}"#, "does not say its time zone"),
        (r#"{"id":1,"at":"01/02/2024"}"#, "is not an RFC 3339 timestamp"),
        (r#"{"id":1,"at":1709294400}"#, "set `time-unit`"),
        (r#"{"id":1},"#, "trailing"),
        (r#"[{"id":1}]"#, "starts a JSON array"),
        (r#"{"id":NaN}"#, "a bare NaN"),
        (r#"{"id":1,"other":-Infinity}"#, "a bare Infinity"),
        ("{", "cut short"),
        ("7", "not a JSON object"),
        ("id,name", "not JSON"),
        (&deep, "not JSON"),
    ] {
        let text = format!("{{\"id\":1}}\n{line}\n{{\"id\":3,\"name\":\"c\"}}\n");
        let read = read(text, jsonl(json!({"name": "text?", "id": "int", "at": "timestamp?"}))).await.unwrap();
        assert_eq!(read.rows, [json!({"name": null, "id": 1, "at": null}), json!({"name": "c", "id": 3, "at": null})]);
        assert_eq!(read.rejected_places(), ["line 2"]);
        assert_says(&read.rejects[0].reason, reason);
    }
}
