use arashi_model::{Batch, Column, Type, Value as Cell};

use super::*;
use crate::format::{OutputFormat, RowEncoder};

fn encoder(config: &Value, fields: &[Field], leave_out: &[&str]) -> RowEncoder {
    let format = OutputFormat::configure(&mut crate::Config::new(config, &crate::Authority::User));
    RowEncoder::new(format, fields, leave_out).unwrap()
}

fn body(encoder: &RowEncoder, batch: &Batch) -> String {
    let mut out = Vec::new();
    encoder.begin(&mut out);
    (0..batch.rows).for_each(|row| encoder.record(batch, row, row == 0, &mut out).unwrap());
    encoder.end(&mut out);
    String::from_utf8(out).unwrap()
}

#[test]
fn a_message_has_any_number_of_records() {
    for (name, payload, rows, places) in [
        ("lines", Some(""), 1, vec![]),
        ("lines", Some("a\r\nb\n"), 2, vec![]),
        ("lines", None, 0, vec!["offset 7"]),
        ("bytes", Some("\0\n\n"), 1, vec![]),
        ("jsonl", Some("{\n \"n\": 1\n}\n"), 1, vec![]),
        ("jsonl", Some("{\"n\":\n{\"n\":2}\n{}"), 1, vec!["offset 7, line 1", "offset 7, line 3"]),
        ("jsonl", Some(" "), 0, vec!["offset 7"]),
        ("json", Some(r#"{"n":1}"#), 1, vec![]),
        ("json", Some(r#"[{"n":1},{},{"n":3}]"#), 2, vec!["offset 7, line 1, record 2"]),
        ("csv", Some("m;N\nx;1\ny;z\nz;3"), 2, vec!["offset 7, line 3"]),
        ("csv", Some("m\n1"), 0, vec!["offset 7"]),
    ] {
        let fields = (!["lines", "bytes"].contains(&name)).then(|| json!({"n": "int"}));
        let (mut read, mut rejected) = (input_format(&json!({"format": name, "fields": fields})).rows(0), Vec::new());
        let added = read.push_message(payload.map(str::as_bytes), |it| rejected.push(it.at("offset 7").place));
        assert_eq!((added, read.into_columns()[0].len()), (rows, rows), "{payload:?}");
        assert_eq!(rejected, places, "{payload:?}");
    }
}

#[test]
fn a_message_of_endless_bad_records_gives_a_bounded_number_of_rejects() {
    let (mut rows, mut reasons) =
        (input_format(&json!({"format": "jsonl", "fields": {"n": "int"}})).rows(0), Vec::new());
    rows.push_message(Some("x\n".repeat(100_000).as_bytes()), |rejected| reasons.push(rejected.reason));
    assert_eq!(reasons.len(), 65_537);
    assert_says(&reasons[65_536], "not read from here on");
}

#[test]
fn what_is_written_reads_back_exactly() {
    let mut random = fastrand::Rng::with_seed(1);
    let pieces = ["", " ", "\"", ",", ";", "\t", "\n", "\r\n", "=", "嵐", "a", "\\", "\u{FEFF}"];
    let texts: Vec<String> =
        (0..2000).map(|_| (0..3).map(|_| pieces[random.usize(..pieces.len())]).collect()).collect();
    let float = |bits| Some(f64::from_bits(bits)).filter(|it| !it.is_nan()).unwrap_or(f64::NEG_INFINITY);
    let mut column = |ty, make: &dyn Fn(usize, u64) -> Cell<'static>| {
        Column::from_values(ty, (0..texts.len()).map(|row| make(row, random.u64(..))))
    };
    let columns = [
        Column::from_values(Type::Text, texts.iter().map(|it| if it == "aaa" { Cell::Null } else { Cell::Text(it) })),
        column(Type::Int, &|_, bits| Cell::Int(bits as i64)),
        column(Type::Float, &|row, bits| if row % 9 == 0 { Cell::Null } else { Cell::Float(float(bits)) }),
        column(Type::Timestamp, &|_, bits| Cell::Timestamp(bits as i64 >> 8)),
        column(Type::Bool, &|_, bits| Cell::Bool(bits % 2 == 0)),
        column(Type::Bytes, &|_, _| Cell::Bytes(b"\xFB\xFF")),
        column(Type::Json, &|_, _| Cell::Json(r#"{"a":["b",1]}"#)),
    ];
    let fields = columns.each_ref().map(|column| Field::nullable(column.ty().name(), column.ty()));
    let declared: serde_json::Map<_, _> =
        fields.iter().map(|it| (it.name.clone(), json!(format!("{}?", it.ty)))).collect();
    let batch = Batch::new(texts.len(), columns);
    let csv = |delimiter| json!({"format": "csv", "formulas": "keep", "delimiter": delimiter});
    for config in [json!({"format": "jsonl"}), json!({"format": "json"}), csv(","), csv("tab"), csv("-")] {
        let format =
            input_format(&json!({"format": config["format"], "delimiter": config["delimiter"], "fields": declared}));
        let (mut rows, text) = (format.rows(0), body(&encoder(&config, &fields, &[]), &batch));
        rows.push_message(Some(text.as_bytes()), |rejected| panic!("{config}: {rejected:?}"));
        let read = Batch::new(rows.len(), rows.into_columns());
        assert_eq!(read.rows, batch.rows, "{config}");
        (0..batch.rows)
            .for_each(|row| assert_eq!(json::object(&fields, &read, row), json::object(&fields, &batch, row)));
    }
}

#[test]
fn a_spreadsheet_is_given_no_formula_and_numbers_stay_numbers() {
    let fields = [Field::new("=name", Type::Text), Field::new("key", Type::Int), Field::new("n", Type::Int)];
    let texts = ["=1+1", "@A1", " -2", "+3,4", "\tx", "a=b"].map(Cell::Text);
    let numbers = || Column::from_ints(Type::Int, [-5; 6]);
    let batch = Batch::new(6, [Column::from_values(Type::Text, texts), numbers(), numbers()]);
    let encoder = encoder(&json!({"format": "csv"}), &fields, &["key"]);
    assert_eq!(body(&encoder, &batch), "'=name,n\n'=1+1,-5\n'@A1,-5\n\"' -2\",-5\n\"'+3,4\",-5\n\"'\tx\",-5\na=b,-5\n");
}
