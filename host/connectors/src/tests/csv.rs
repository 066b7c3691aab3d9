use super::*;

const CLEAN: &str = "id,name,amount\n1,Ada,1.5\n2,\"Lovelace, \"\"A\"\"\",\n";

fn csv(mut settings: Value) -> Value {
    settings["format"] = json!("csv");
    if settings["fields"].is_null() {
        settings["fields"] = json!({"id": "int", "name": "text", "amount": "float?"});
    }
    settings
}

#[tokio::test]
async fn every_way_of_saving_gives_the_clean_files_rows() {
    let rows =
        [json!({"id": 1, "name": "Ada", "amount": 1.5}), json!({"id": 2, "name": "Lovelace, \"A\"", "amount": null})];
    let with = |delimiter: &str| CLEAN.replace(", ", "\0").replace(',', delimiter).replace('\0', ", ");
    let body = CLEAN.split_once('\n').unwrap().1;
    for (text, settings) in [
        (CLEAN.to_owned(), json!({})),
        (CLEAN.trim_end().to_owned(), json!({})),
        (format!("\u{FEFF}{}", CLEAN.replace('\n', "\r\n")), json!({})),
        (CLEAN.replace('\n', "\r\r\n"), json!({})),
        (format!("a;\"x,\"\"\nfoo\"\n{CLEAN}"), json!({})),
        (with(";"), json!({})),
        (with("\t"), json!({})),
        (with(", "), json!({})),
        (with(":"), json!({"delimiter": ":"})),
        (format!("sep=~\n{}", with("~")), json!({})),
        (with(";").replace("1.5", "1,5"), json!({"decimal": "comma"})),
        (format!(" ID ,\"Name\",a_mount\n{body}"), json!({})),
        (format!("Orders, March\n\n,,\n{}", CLEAN.replace('\n', "\n,,\n\n")), json!({})),
        (format!("a,b,c\n{CLEAN}"), json!({"skip-lines": 1})),
        (CLEAN.replace('\n', ",,\n"), json!({})),
        (CLEAN.replace("\n2", "\n\u{FEFF}id,name,amount\n2"), json!({})),
        (CLEAN.replace(",\n", ",N/A\n"), json!({"nulls": ["N/A"]})),
        (body.to_owned(), json!({"columns": ["id", "name", "amount"]})),
        ("Sum,x,name,id\n15e-1,,Ada,+1\n,,\"Lovelace, \"\"A\"\"\",2.0\n".to_owned(), {
            json!({"fields": {"id": "int", "name": "text", "amount": {"type": "float?", "from": "Sum"}}})
        }),
    ] {
        let read = read(&text, csv(settings)).await.unwrap();
        assert_eq!((&read.rows[..], &read.rejects[..]), (&rows[..], &[][..]), "{text:?}");
    }
}

#[tokio::test]
async fn a_doubled_carriage_return_is_not_part_of_the_last_text() {
    let config = csv(json!({"fields": {"id": "int", "name": "text?"}}));
    let read = read("id,name\r\r\n1,Ada\r\r\n2,\r\r\n", config).await.unwrap();
    assert_eq!(read.rows, [json!({"id": 1, "name": "Ada"}), json!({"id": 2, "name": null})]);
}

#[tokio::test]
async fn a_header_that_does_not_fit_halts_with_its_cure() {
    for (text, says) in [
        ("id,name\n1,Ada\n", "on line 1, which has no column `amount`; name the field's column with `from`"),
        ("id,name,Amount,AMOUNT\n", "has the column `amount` twice"),
        ("1,Ada,1.5\n", "If it has no header, list its `columns`"),
        ("id:name:amount\n1:Ada:2\n", "set `delimiter`"),
        ("1,Ada,1.5\nid,name,amount\n", "set `skip-lines: 1`"),
        ("id,name,amount\r1,Ada,1.5\r", "end in CR alone"),
        ("id,name,amount,note\r1,Ada,1.5,x\r2,Bo,2,y\n", "end in CR alone"),
    ] {
        assert_halts(read(text, csv(json!({}))).await, says);
    }
}

#[tokio::test]
async fn a_bad_row_says_why_and_spares_its_neighbours() {
    for (row, says) in [
        ("2;x", "there are 3 columns, but the row has 2"),
        ("2;x;3;", "but the row has more"),
        (";x;1", "field `id` is empty; to allow that, declare it as `int?`"),
        ("2.000;x;1", "field `id` is \"2.000\", which may have a decimal point or a thousands separator"),
        ("1.23457E+15;x;1", "a spreadsheet may have rounded it"),
        ("2;x;1,5", "set `decimal: comma`"),
        ("2;x;1.500", "set `decimal: point`"),
        ("2;x;1.500,25", "thousands separators"),
        ("2;x;NULL", "list it in `nulls`"),
        ("2;\"x\"y;1", "cell 2 has a quote that is not closed, or text after its closing quote"),
        ("2;\"x;1", "a quote that opens on this line is not closed"),
    ] {
        for last in ["5;e;", "5;\"e\ne\";"] {
            let text = format!("id;name;amount\n1;\"a\na\";\n{row}\n3;c;\n4;d;\n{last}\n");
            let read = read(text, csv(json!({}))).await.unwrap();
            assert_eq!((&read.numbers[..], read.rejected_places()), (&[2, 5, 6, 7][..], vec!["line 4"]), "{row}");
            assert_says(&read.rejects[0].reason, says);
        }
    }
}

#[tokio::test]
async fn times_are_read_as_each_field_says() {
    let time = |key: &str, value: &str| json!({"type": "timestamp", key: value});
    let fields = json!({
        "a": "timestamp", "b": time("time-unit", "ms"), "c": time("time-pattern", "%d/%b/%Y:%T %z"),
        "d": time("time-pattern", "%d.%m.%Y %H:%M"), "e": time("time-zone", "-05:00"),
    });
    let row =
        |local: &str| format!("2024-03-01 13:00,1709294400000,01/Mar/2024:21:00:00 +0900,{local},2024-03-01T07:00\n");
    let rows = ["01.03.2024 13:00", "27.10.2024 02:30", "01.03.24 13:00", "30.02.2024 13:00"].map(row).concat();
    let settings = csv(json!({"fields": fields, "time-zone": "Europe/Berlin"}));
    let read = read(format!("a,b,c,d,e\n{rows}"), settings).await.unwrap();
    let noon = "2024-03-01T12:00:00Z";
    assert_eq!(read.rows, [json!({"a": noon, "b": noon, "c": noon, "d": noon, "e": noon})]);
    assert_eq!(read.rejects.len(), 3);
    for (reject, says) in read.rejects.iter().zip(["comes twice or never", "put `%y`", "not on the calendar"]) {
        assert_says(&reject.reason, says);
    }
}
