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

#[tokio::test]
async fn fields_are_picked_by_path() {
    let from = |ty: &str, from: Value| json!({"type": ty, "from": from});
    let fields = json!({
        "name": from("text", json!("user.name")), "user": "json", "sku": from("int?", json!("items.1.sku")),
        "dotted": from("bool?", json!(["a.b", "c"])),
    });
    let lines = [
        r#"{"items":[{"sku":1},{"sku":2}],"user":{"Name":"Ada"},"a.b":{"c":true}}"#,
        r#"{"USER":{"name":"no"},"user":{"name":"Bo"},"items":null}"#,
        r#"{"user":{}}"#,
        r#"{"user":{"name":"Cy"},"items":"[]"}"#,
    ];
    let read = read(lines.join("\n"), json!({"format": "jsonl", "fields": fields})).await.unwrap();
    let ada = json!({"name": "Ada", "user": {"Name": "Ada"}, "sku": 2, "dotted": true});
    assert_eq!(read.rows, [ada, json!({"name": "Bo", "user": {"name": "Bo"}, "sku": null, "dotted": null})]);
    assert_says(&read.rejects[0].reason, "field `name` (from `user.name`) is missing");
    assert_says(&read.rejects[1].reason, "field `sku` (from `items.1.sku`) leads into a value that has no members");
}

#[tokio::test]
async fn a_key_is_not_mistaken_for_the_one_that_stood_in_its_place() {
    let long = "k".repeat(40);
    let keys = ["id", "ID", "i", "id2", "a_key_of_twenty_bytes", "a_key_of_twenty_bytez", &long, &long[1..]];
    let wanted = ["id", keys[4], keys[6]];
    let (mut random, mut text, mut rows) = (fastrand::Rng::with_seed(1), String::new(), Vec::new());
    for _ in 0..2000 {
        let (picked, space) = (random.choose_multiple(keys, 2), [" ", ""][random.usize(..2)]);
        text += &format!("{{\"{}\"{space}:0,\"{}\":{space}1}}\n", picked[0], picked[1]);
        let place = |key: &str| picked.iter().position(|picked| *picked == key);
        let value = |key: &str| json!(place(key).or_else(|| place(&key.to_uppercase())));
        rows.push(Value::from_iter(wanted.map(|key| (key, value(key)))));
    }
    assert_eq!(read(text, jsonl(Value::from_iter(wanted.map(|key| (key, "int?"))))).await.unwrap().rows, rows);
}

#[test]
fn a_record_is_taken_exactly_when_serde_json_takes_it() {
    let sound = r#"{"a":{"b":[1,-0.5e+3,true,null],"c":"some long \u00e9\n text"}, "v" : [{},[],"嵐",false,10]}"#;
    let fields = json!({"v": "json?", "b": {"type": "json?", "from": "a.b"}});
    let format = input_format(&json!({"format": "jsonl", "fields": fields}));
    let letters: Vec<_> = "{}[]\":,\\ \t0-+.eEutn\u{1}é".chars().collect();
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..20_000 {
        let mut text: Vec<_> = sound.chars().collect();
        for _ in 0..random.usize(1..3) {
            let at = random.usize(..text.len());
            text.splice(at..at + random.usize(..2), random.bool().then(|| letters[random.usize(..letters.len())]));
        }
        let (text, mut rows, mut reason) = (String::from_iter(text), format.rows(1), String::new());
        let added = rows.push_message(Some(text.as_bytes()), |rejected| reason = rejected.reason);
        let is_object =
            text.trim_start().starts_with('{') && serde_json::from_str::<serde::de::IgnoredAny>(&text).is_ok();
        assert_eq!(added == 1 || reason.starts_with("field"), is_object, "{text} {reason}");
    }
}
