//! Runs that read their input to its end.

use crate::*;

const CSV: &str = "id,name,amount,at\n9007199254740993,\"嵐, \"\"a\"\"\nb\",0.1,2024-03-01T12:00:00Z\n\
                   -2,=1+1,,1969-12-31T23:59:59.5Z\n";

fn rows() -> Vec<Value> {
    vec![
        json!({"id": 9_007_199_254_740_993_i64, "name": "嵐, \"a\"\nb", "amount": 0.1, "at": "2024-03-01T12:00:00Z"}),
        json!({"id": -2, "name": "=1+1", "amount": null, "at": "1969-12-31T23:59:59.5Z"}),
    ]
}

fn copy(dir: &Scratch, format: &str, text: &str) -> Ended {
    dir.write("input", text);
    dir.run_file(topology("copy")).set("input", "input").set("format", format).dead_letters().output()
}

fn typed_input() -> Value {
    json!({"path": "in.csv", "format": "csv", "fields": {"id": "int", "name": "text", "amount": "float?", "at": "timestamp"}})
}

#[test]
fn the_copy_topology_gives_the_same_rows_in_each_format() {
    for (format, text) in [("csv", CSV.to_owned()), ("jsonl", lines(rows())), ("json", format!("{:#}", json!(rows())))]
    {
        assert_eq!(copy(&Scratch::new(), format, &text).succeeds().rows().0, rows(), "{format}");
    }
}

#[test]
fn a_float_that_is_null_missing_or_text_is_rejected_alone() {
    let jsonl = |id| match id {
        10 => json!({"id": id, "x": null}),
        50 => json!({"id": id}),
        90 => json!({"id": id, "x": "many"}),
        _ => json!({"id": id, "x": 0.5}),
    };
    let csv = |id| format!("{id},{}", jsonl(id)["x"].to_string().replace("null", ""));
    for (format, text, header) in
        [("jsonl", lines((1..=100).map(jsonl)), 0), ("csv", format!("id,x\n{}", lines((1..=100).map(csv))), 1)]
    {
        let dir = Scratch::new();
        dir.write("in", text);
        let spout = json!({"path": "in", "format": format, "fields": {"id": "int", "x": "float"}});
        let ended = dir.run(&topology_of(&spout, "stdout", &json!({}), false)).dead_letters().output().exits(3);
        assert_eq!(ended.rows().ints("id"), Vec::from_iter((1..=100).filter(|id| id % 40 != 10)));
        assert_eq!(dir.dead_letters().len(), 3);
        for (letter, id) in dir.dead_letters().iter().zip([10, 50, 90]) {
            assert_eq!(letter["origin"]["place"], format!("line {}", id + header));
            assert!(letter["origin"]["partition"].as_str().unwrap().ends_with("/in"), "{letter}");
            assert!(letter["reason"].as_str().unwrap().contains("field `x`"), "{letter}");
        }
    }
}

#[test]
fn a_second_run_adds_to_a_table_or_an_array() {
    let (dir, escaped) = (Scratch::new(), CSV.replace("=1", "'=1"));
    dir.write("in.csv", CSV);
    for format in ["csv", "json", "csv", "json"] {
        dir.run(&to_file(&typed_input(), &json!({"path": format, "format": format}))).output().succeeds();
    }
    assert_eq!(dir.read("csv"), escaped.clone() + escaped.split_once('\n').unwrap().1);
    assert_eq!(serde_json::from_str::<Value>(&dir.read("json")).unwrap(), json!([rows(), rows()].concat()));
    let wrong = dir.run(&to_file(&typed_input(), &json!({"path": "json", "format": "csv"}))).output();
    assert!(!wrong.says(&["another header or format", "mode: overwrite"]).exit.success());
}

#[test]
fn several_tasks_print_one_header_even_with_no_rows() {
    for (text, rows) in [("id,name,amount,at\n", 0), (CSV, 2)] {
        let dir = Scratch::new();
        dir.write("in.csv", text);
        let run = dir.run(&topology_of(&typed_input(), "stdout", &json!({"format": "csv"}), true)).set("tasks", 3);
        let printed = run.output().succeeds().stdout;
        assert!(printed.starts_with("id,name,amount,at\n"), "{printed}");
        assert_eq!((printed.matches("id,").count(), printed.matches("Z\n").count()), (1, rows));
    }
}

#[test]
fn rolled_files_are_whole_and_within_their_size_and_no_run_overwrites_one() {
    let dir = Scratch::new();
    dir.write("in", lines(0..1000));
    let sink = json!({"path": "out/n.json", "format": "json", "roll-size": "4KiB"});
    for _ in 0..2 {
        dir.run(&to_file(&json!({"path": "in"}), &sink)).output().succeeds();
    }
    let (files, mut found) = (rolled(&dir.path("out")), Vec::new());
    assert_eq!((files.len(), files[0].0.as_str()), (8, "n-00000001.json"));
    for (name, text) in files {
        assert!(text.len() <= 4096, "{name}");
        found.extend(Rows(serde_json::from_str(&text).unwrap()).texts("line"));
    }
    assert_eq!(lines(found), lines(0..1000).repeat(2));
}

#[test]
fn the_rows_of_a_streak_reach_rolled_files_once_its_cause_is_mended() {
    let dir = Scratch::new();
    let record = |n| json!({"v": format!("{n}{}", if (5..25).contains(&n) { "\nx" } else { "" })});
    dir.write("in", lines((0..30).map(record)));
    let spout = json!({"path": "in", "format": "jsonl", "fields": {"v": "text"}});
    let run = |format: &str| {
        let sink = json!({"path": "out/n.txt", "format": format, "roll-size": "1MiB"});
        dir.run(&(to_file(&spout, &sink) + "dead-letter-streak: 10")).durable().output()
    };
    run("lines").exits(1).says(&["10 tuples in a row failed"]);
    run("jsonl").succeeds();
    let written: String = rolled(&dir.path("out")).into_iter().map(|(_, text)| text).collect();
    assert_eq!(written, lines(0..5) + &lines((5..30).map(record)));
}

#[test]
fn an_older_data_folder_loses_no_row_to_the_ledger_of_a_newer() {
    let dir = Scratch::new();
    let sink = json!({"path": "out/n.txt", "format": "lines", "roll-size": "1MiB"});
    let run = dir.run(&to_file(&json!({"path": "in"}), &sink)).durable();
    let add = |numbers, first: &str| {
        dir.append("in", lines(numbers));
        run.clone().in_shell(&format!(r#"{first} && exec "$@""#)).output().succeeds()
    };
    add(0..10, "true");
    add(10..20, "cp -a data older");
    add(20..30, "true");
    add(30..40, "rm -r data && mv older data").says(&["the data folder is older than the files"]);
    let written: String = rolled(&dir.path("out")).into_iter().map(|(_, text)| text).collect();
    assert_eq!(written, lines((0..30).chain(10..40)));
}
