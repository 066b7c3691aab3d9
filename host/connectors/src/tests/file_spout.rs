use std::path::PathBuf;

use tempfile::TempDir;

use super::*;

fn input(text: &str) -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("input.txt");
    fs::write(&path, text).unwrap();
    (folder, path)
}

async fn resume(path: &Path, positions: &Positions) -> Result<Reading, Fault> {
    Reading::file(path, json!({}), positions).await?.finish().await
}

fn numbered_lines(count: usize) -> String {
    (0..count).map(|number| format!("line {number} of the storm, 嵐\r\n")).collect()
}

#[tokio::test]
async fn reopening_at_any_position_reads_each_line_once() {
    let (_folder, path) = input(&format!("\u{FEFF}{}{}\nlast", numbered_lines(12_000), "x".repeat(600_000)));
    let config = json!({"max-record-size": 100});
    let whole = Reading::file(&path, config.clone(), &Positions::new()).await.unwrap().finish().await.unwrap();
    assert_eq!((whole.rows.len(), whole.rejected_places()), (12_001, vec!["line 12001"]));

    let mut random = fastrand::Rng::with_seed(1);
    let (mut positions, mut rows, mut numbers, mut rejects) = (Positions::new(), Vec::new(), Vec::new(), 0);
    while positions != whole.positions {
        let mut reading = Reading::file(&path, config.clone(), &positions).await.unwrap();
        for _ in 0..random.usize(2..6) {
            reading.poll(random.usize(1..500)).await.unwrap();
        }
        rows.extend(reading.rows);
        numbers.extend(reading.numbers);
        rejects += reading.rejects.len();
        positions = reading.positions;
    }
    assert!(rows == whole.rows && numbers == whole.numbers);
    assert_eq!(rejects, 1);
}

#[tokio::test]
async fn a_second_run_reads_only_what_was_added_however_the_path_is_spelt() {
    let (folder, path) = input("one\ntwo\n");
    let first = resume(&path, &Positions::new()).await.unwrap();
    assert!(resume(&path, &first.positions).await.unwrap().rows.is_empty());
    append(&path, "three\n");
    fs::create_dir(folder.path().join("other")).unwrap();
    let second = resume(&folder.path().join("other/../input.txt"), &first.positions).await.unwrap();
    assert_eq!(second.lines(), ["three"]);
    assert_eq!(second.numbers, [3]);
}

#[tokio::test]
async fn the_rest_of_a_last_line_is_not_taken_for_a_line() {
    for (added, rejected) in [("\r\nthree\n", vec![]), ("fold\nthree\n", vec!["line 2"])] {
        let (_folder, path) = input("one\ntwo");
        let first = resume(&path, &Positions::new()).await.unwrap();
        append(&path, added);
        let second = resume(&path, &first.positions).await.unwrap();
        assert_eq!((second.lines(), second.rejected_places()), (vec!["three"], rejected));
        assert_eq!(second.numbers, [3]);
    }
}

#[tokio::test]
async fn a_file_that_was_replaced_or_truncated_halts_the_spout() {
    let text = numbered_lines(1000);
    let (_folder, path) = input(&text);
    let positions = resume(&path, &Positions::new()).await.unwrap().positions;
    for other in ["", &numbered_lines(999), &text.replacen("line", "LINE", 1), &text.replace("999", "000")] {
        fs::write(&path, other).unwrap();
        assert_halts(resume(&path, &positions).await, "input.txt was truncated, replaced or changed");
    }
    fs::remove_file(&path).unwrap();
    fs::write(&path, text + "more\n").unwrap();
    assert_eq!(resume(&path, &positions).await.unwrap().lines(), ["more"], "a restored copy is the same file");
}

#[tokio::test]
async fn a_file_that_is_truncated_while_it_is_read_halts_the_spout() {
    let (_folder, path) = input(&numbered_lines(20_000));
    let mut reading = Reading::file(&path, json!({}), &Positions::new()).await.unwrap();
    while reading.rows.is_empty() {
        reading.poll(10).await.unwrap();
    }
    fs::write(&path, "").unwrap();
    assert_halts(reading.finish().await, "was truncated");
}

#[tokio::test]
async fn files_keep_their_positions_at_another_parallelism() {
    let folder = tempfile::tempdir().unwrap();
    let paths = ["a", "b", "c"].map(|name| folder.path().join(name));
    paths.iter().for_each(|path| fs::write(path, "").unwrap());
    let spout = configure(Kind::Spout, "file", &json!({"path": paths}));
    let mut stored = Positions::new();
    for tasks in [2, 5, 1] {
        paths.iter().zip(["a", "b", "c"]).for_each(|(path, name)| append(path, format!("{name}{tasks}\n")));
        let mut lines = Vec::new();
        for index in 0..tasks {
            let read = Reading::open(&spout, &task(index, tasks), &stored).await.unwrap().finish().await.unwrap();
            lines.extend(read.lines().into_iter().map(str::to_owned));
            stored = read.positions;
        }
        lines.sort();
        assert_eq!(lines, ["a", "b", "c"].map(|name| format!("{name}{tasks}")));
    }
}

#[tokio::test]
async fn a_path_that_cannot_be_read_is_named() {
    let (folder, path) = input("one\n");
    let none = Positions::new();
    assert_halts(resume(&folder.path().join("missing.txt"), &none).await, "missing.txt does not exist");
    assert_halts(resume(&folder.path().join("*.log"), &none).await, "matches no file");
    assert_halts(resume(folder.path(), &none).await, "is a folder");

    let link = folder.path().join("link.txt");
    std::os::unix::fs::symlink(&path, &link).unwrap();
    let twice = configure(Kind::Spout, "file", &json!({"path": [path, link]}));
    assert_halts(Reading::open(&twice, &task(0, 1), &none).await, "input.txt is listed twice");
}

#[tokio::test]
async fn a_position_of_another_kind_is_refused() {
    let (_folder, path) = input("one\n");
    let mut positions = resume(&path, &Positions::new()).await.unwrap().positions;
    positions.values_mut().for_each(|position| position[0] += 1);
    assert_halts(resume(&path, &positions).await, "a newer Arashi");
}
