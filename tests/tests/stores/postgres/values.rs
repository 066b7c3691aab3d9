//! What arrives in the table.

use arashi_tests::{services::Postgres, *};

use super::{run, topology};

#[test]
#[ignore = "needs PostgreSQL"]
fn every_type_arrives_exactly_in_the_columns_that_people_use() {
    let (postgres, dir) = (Postgres::start(), Scratch::new());
    postgres.sql("CREATE TYPE mood AS ENUM ('calm'); CREATE DOMAIN code AS varchar(3)");
    // A field's type, its value in JSON, its column's type, and the column as text.
    let cases = [
        ("bool", "true", "boolean", "true"),
        ("bool", "false", "jsonb", "false"),
        ("int", "-9223372036854775808", "bigint", "-9223372036854775808"),
        ("int", "32767", "smallint", "32767"),
        ("int", "9007199254740993", "numeric", "9007199254740993"),
        ("int", "7", "text", "7"),
        ("float", "0.30000000000000004", "double precision", "0.30000000000000004"),
        ("float", "5e-324", "double precision", "5e-324"),
        ("float", "1.7976931348623157e308", "double precision", "1.7976931348623157e+308"),
        ("float", "-0.0", "double precision", "-0"),
        ("float", r#""NaN""#, "real", "NaN"),
        ("float", r#""-Infinity""#, "double precision", "-Infinity"),
        ("float", "19.99", "numeric(6, 2)", "19.99"),
        ("float", "3.0", "integer", "3"),
        ("text", r#""a\tb\nc\r\\N \\. 嵐""#, "text", "a\tb\nc\r\\N \\. 嵐"),
        ("text", r#""\\N""#, "varchar(5)", "\\N"),
        ("text", r#""""#, "text", ""),
        ("text", r#""calm""#, "mood", "calm"),
        ("text", r#""abc""#, "code", "abc"),
        ("text", r#""3F2504E0-4F89-11D3-9A0C-0305E82C3301""#, "uuid", "3f2504e0-4f89-11d3-9a0c-0305e82c3301"),
        ("text", r#""192.0.2.1""#, "inet", "192.0.2.1/32"),
        ("text", r#""\\x00""#, "bytea", "\\x5c783030"),
        ("bytes", r#""AP9c""#, "bytea", "\\x00ff5c"),
        ("bytes", r#""AP9c""#, "text", "AP9c"),
        ("timestamp", r#""2025-03-03T23:30:00.000001-01:00""#, "timestamptz", "2025-03-04 00:30:00.000001+00"),
        ("timestamp", r#""1969-12-31T23:59:59.5Z""#, "timestamp", "1969-12-31 23:59:59.5"),
        ("timestamp", r#""2025-03-03T23:30:00-01:00""#, "date", "2025-03-04"),
        ("timestamp", r#""2025-03-03T00:00:00Z""#, "text", "2025-03-03T00:00:00Z"),
        ("json", r#"{"a":["\\","\n",12345678901234567890]}"#, "jsonb", r#"{"a": ["\\", "\n", 12345678901234567890]}"#),
        ("json", r#"{"b":1,"a":2}"#, "json", r#"{"b":1,"a":2}"#),
        ("json", r#"["a,b","NULL",null,"\"\\"]"#, "text[]", r#"{"a,b","NULL",NULL,"\"\\"}"#),
        ("json", "[1,2]", "integer[]", "{1,2}"),
    ];
    let each = |write: &dyn Fn(usize) -> String| (0..cases.len()).map(write).collect::<Vec<_>>().join(", ");
    dir.write(
        "in.jsonl",
        format!("{{\"n\": 1, {}}}\n{{\"n\": 2}}\n", each(&|at| format!("\"c{at}\": {}", cases[at].1))),
    );
    let fields = format!("{{ n: int, {} }}", each(&|at| format!("c{at}: '{}?'", cases[at].0)));
    for (table, key) in [("appended", ""), ("upserted", "key: n")] {
        postgres.sql(&format!(
            "CREATE TABLE {table} (n int PRIMARY KEY, {})",
            each(&|at| format!("c{at} {}", cases[at].2))
        ));
        run(&dir, &topology(&postgres, &fields, &format!("table: {table}, {key}"))).output().succeeds();
        let select = |n| {
            let texts = each(&|at| format!("c{at}::text"));
            serde_json::from_str::<Value>(
                &postgres.sql(&format!("SELECT json_build_array({texts}) FROM {table} WHERE n = {n}")),
            )
        };
        assert_eq!(select(1).unwrap(), json!(cases.map(|case| case.3)[..]));
        assert_eq!(select(2).unwrap(), json!(cases.map(|_| Value::Null)[..]));
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn names_and_values_that_look_like_sql_stay_text() {
    let (postgres, dir) = (Postgres::start(), Scratch::new());
    let (name, quoted) = (r#"x"; DROP TABLE kept; -- $1 \'"#, r#""x""; DROP TABLE kept; -- $1 \'""#);
    postgres.sql(&format!(
        r#"CREATE TABLE kept (); CREATE SCHEMA {quoted};
           CREATE TABLE {quoted}.{quoted} ({quoted} text PRIMARY KEY, "select" text)"#
    ));
    let value = "'); DROP TABLE kept; --\n\\.\n";
    dir.write("in.jsonl", format!("{}\n", json!({ "a": value, "select": name })));
    let name = json!(name);
    for key in ["", "key: [a]"] {
        let config = format!("schema: {name}, table: {name}, columns: {{ a: {name} }}, {key}");
        run(&dir, &topology(&postgres, "{ a: text, select: text }", &config)).output().succeeds();
        let rows = postgres.sql(&format!(r#"SELECT json_build_array({quoted}, "select") FROM {quoted}.{quoted}"#));
        assert_eq!(serde_json::from_str::<Value>(&rows).unwrap(), json!([value, name]));
    }
    assert_eq!(postgres.count("kept"), 0);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_last_row_of_a_key_wins_by_the_tables_own_equality() {
    let (postgres, dir) = (Postgres::start(), Scratch::new());
    postgres.sql(
        "CREATE TABLE latest (id numeric PRIMARY KEY, n bigint, note text DEFAULT 'new');
         INSERT INTO latest VALUES (3, -1, 'kept'); CREATE TABLE seen (id numeric UNIQUE)",
    );
    let record = |n: usize| format!("{{\"id\": \"{}{}\", \"n\": {n}}}\n", n % 4, ["", ".0", ".00"][n % 3]);
    dir.write("in.jsonl", (0..50_000).map(record).collect::<String>());
    run(&dir, &topology(&postgres, "{ id: text, n: int }", "table: latest, key: [id]")).output().succeeds();
    let rows = postgres.sql("SELECT id::int, n, note FROM latest ORDER BY id");
    assert_eq!(rows, "0|49996|new\n1|49997|new\n2|49998|new\n3|49999|kept");
    run(&dir, &topology(&postgres, "{ id: text }", "table: seen, key: [id]")).output().succeeds();
    assert_eq!(postgres.count("seen"), 4);
}
