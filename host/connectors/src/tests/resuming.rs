//! However a file is read, in pieces, parts or runs, it gives what one straight read gives.

use std::io::Write;

use flate2::{Compression, write::GzEncoder};

use super::*;

pub fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut packer = GzEncoder::new(Vec::new(), Compression::fast());
    packer.write_all(bytes.as_ref()).unwrap();
    packer.finish().unwrap()
}

/// Every 97th record is bad. They have `padding` bytes that no field takes.
fn sample(format: &str, records: usize, padding: usize) -> (String, Value) {
    let (pad, id) = ("p".repeat(padding), |n: usize| if n % 97 == 96 { "x".to_owned() } else { n.to_string() });
    let record = |n| match format {
        "csv" if n % 1000 == 999 => format!("{n};\"unclosed\n"),
        "csv" => format!("{};\"{pad}\n{n};\"\"\n\"\n", id(n)),
        "json" => format!("{{\"id\": {},\n \"x\": [\"{pad}]}}\"]}},", id(n)),
        _ => format!("{{\"id\":{},\"x\":\"{pad}\"}}\r\n", id(n)),
    };
    let (start, end) = match format {
        "csv" => ("Title\nID;x\n", ""),
        "json" => ("[", "{\"id\":-1}]"),
        _ => ("", ""),
    };
    let text = format!("\u{FEFF}{start}{}{end}", (0..records).map(record).collect::<String>());
    (text, json!({"format": format, "fields": {"id": "int"}}))
}

type Findings = (Vec<(u64, Option<i64>)>, Vec<String>);

fn note(reading: &Reading, findings: &mut Findings) {
    findings.0.extend(reading.numbers.iter().zip(&reading.rows).map(|(number, row)| (*number, row["id"].as_i64())));
    findings.1.extend(reading.rejects.iter().map(|reject| reject.place.clone()));
    findings.0.sort();
    findings.1.sort();
}

/// Runs of a few polls each, at one of these numbers of tasks, until one reaches the end.
async fn assert_runs_add_up(bytes: &[u8], mut config: Value, tasks: &[usize], polls: usize, seed: u64) -> Positions {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    let (mut expected, mut found) = <(Findings, Findings)>::default();
    note(&read(bytes, config.clone()).await.unwrap(), &mut expected);
    assert!(expected.0.len() > 1000 && expected.1.len() > 10);
    config["path"] = json!(file.path());
    let (spout, mut random, mut stored) =
        (configure(Kind::Spout, "file", &config), fastrand::Rng::with_seed(seed), Positions::new());
    let mut has_more = true;
    while std::mem::take(&mut has_more) {
        let (count, before, mut readings) = (tasks[random.usize(..tasks.len())], stored.clone(), Vec::new());
        for index in 0..count {
            readings.push(Reading::open(&spout, &task(index, count), &before).await.unwrap());
        }
        for reading in &mut readings {
            let mut resume = Resume::Now;
            for _ in 0..random.usize(1..polls) {
                resume = reading.poll(random.usize(1..500)).await.unwrap();
            }
            has_more |= resume != Resume::Never;
            note(reading, &mut found);
            stored.extend(reading.positions.clone().into_iter().filter(|(name, at)| before.get(name) != Some(at)));
        }
    }
    assert!(found == expected, "{config}: {} and {} rows", found.0.len(), expected.0.len());
    stored
}

#[tokio::test]
async fn every_format_goes_on_from_any_position_packed_or_not() {
    for format in ["jsonl", "json", "csv"] {
        let (text, config) = sample(format, 3000, 100);
        let members: Vec<u8> = text.as_bytes().chunks(100_000).flat_map(gzip).collect();
        assert_eq!(read(&members, config.clone()).await.unwrap().rows, read(&text, config.clone()).await.unwrap().rows);
        for bytes in [text.as_bytes(), &members] {
            assert_runs_add_up(bytes, config.clone(), &[1], 7, 1).await;
        }
    }
}

#[tokio::test]
async fn a_split_file_keeps_its_records_and_line_numbers_at_any_parallelism() {
    for (seed, format) in [(1, "jsonl"), (2, "json"), (3, "csv")] {
        let (text, config) = sample(format, 9000, 3000);
        let stored = assert_runs_add_up(text.as_bytes(), config, &[1, 2, 3, 5], 20, seed).await;
        assert!(stored.len() > 1, "{format} was never split");
    }
}

#[tokio::test]
async fn a_file_that_one_task_read_far_into_is_split_from_there() {
    let (text, mut config) = sample("jsonl", 9000, 3000);
    let (file, cut) = (tempfile::NamedTempFile::new().unwrap(), text[..10 << 20].rfind('\n').unwrap() + 1);
    fs::write(&file, &text[..cut]).unwrap();
    let first = Reading::file(file.path(), config.clone(), &Positions::new()).await.unwrap().finish().await.unwrap();
    append(file.path(), &text[cut..]);
    let (mut expected, mut found) = <(Findings, Findings)>::default();
    note(&read(&text, config.clone()).await.unwrap(), &mut expected);
    note(&first, &mut found);
    config["path"] = json!(file.path());
    for index in 0..2 {
        let reading = Reading::open(&configure(Kind::Spout, "file", &config), &task(index, 2), &first.positions).await;
        let reading = reading.unwrap().finish().await.unwrap();
        assert!(!reading.rows.is_empty());
        note(&reading, &mut found);
    }
    assert!(found == expected);
}

#[tokio::test]
async fn gzip_that_is_cut_short_is_reported_once_and_goes_on_when_it_is_whole() {
    let lines: Vec<_> = (0..50_000).map(|number| number.to_string()).collect();
    let (file, packed) = (tempfile::NamedTempFile::new().unwrap(), gzip(lines.join("\n")));
    let resume =
        async |positions| Reading::file(file.path(), json!({}), positions).await.unwrap().finish().await.unwrap();
    let none = Positions::new();
    fs::write(&file, &packed[..packed.len() / 2]).unwrap();
    let first = resume(&none).await;
    assert_eq!(first.rejected_places(), [format!("line {}", first.rows.len() + 1)]);
    assert_says(&first.rejects[0].reason, "cut short");
    let again = resume(&first.positions).await;
    assert!(again.rows.is_empty() && again.rejects.is_empty());
    fs::write(&file, &packed).unwrap();
    assert!([first.lines(), resume(&first.positions).await.lines()].concat() == lines);

    let mut damaged = packed.clone();
    damaged[packed.len() - 6] ^= 1;
    assert_says(&read(damaged, json!({})).await.unwrap().rejects[0].reason, "damaged");
}

#[tokio::test]
async fn a_pattern_names_many_files_and_each_is_read_once() {
    let folder = tempfile::Builder::new().prefix("a[1]").tempdir().unwrap();
    let names: Vec<_> = (0..150).map(|number| format!("{}{number:03}.log", ["", "x/", "x/y/"][number % 3])).collect();
    fs::create_dir_all(folder.path().join("x/y")).unwrap();
    for name in names.iter().map(String::as_str).chain([".hidden.log", "other.txt"]) {
        fs::write(folder.path().join(name), name).unwrap();
    }
    let paths = ["**/*.log", "00?.{log,txt}"].map(|pattern| folder.path().join(pattern));
    let (spout, mut found) = (configure(Kind::Spout, "file", &json!({"path": paths, "format": "bytes"})), 0);
    for index in 0..2 {
        let reading = Reading::open(&spout, &task(index, 2), &Positions::new()).await.unwrap().finish().await.unwrap();
        assert!(reading.rows.len() > 50 && reading.rows.len() == reading.positions.len());
        found += reading.rows.len();
        let again = Reading::open(&spout, &task(index, 2), &reading.positions).await.unwrap().finish().await.unwrap();
        assert!(again.rows.is_empty() && again.rejects.is_empty());
    }
    assert_eq!(found, names.len());
}
