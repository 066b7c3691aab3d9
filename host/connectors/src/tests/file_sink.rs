use arashi_model::{self as model, Batch, Call, Column, Effects, Event, FaultKind, Operator, TaskInput, Tuples, Type};

use super::*;

struct Writing(Box<dyn Operator>);

impl Writing {
    async fn open(path: &Path, mut config: Value, position: Option<&[u8]>) -> Result<Self, Fault> {
        config["path"] = json!(path);
        let Body::Sink(factory) = configure(Kind::Sink, "file", &config).body else { panic!("not a sink") };
        let fields = vec![Field::nullable("text", Type::Text)];
        let inputs = vec![TaskInput { component: "source".into(), stream: "default".into(), fields }];
        factory.open(&Task { inputs, ..task(0, 1) }, position).await.map(Self)
    }

    async fn lines(path: &Path, position: Option<&[u8]>) -> Result<Self, Fault> {
        Self::open(path, json!({"format": "lines"}), position).await
    }

    async fn deliver(&mut self, values: &[model::Value<'_>]) -> Result<Effects, Fault> {
        let batch = Batch::new(values.len(), [Column::from_values(Type::Text, values.iter().copied())]);
        let event = Event::Deliver { tuples: Tuples::plain(0, &batch), series: "test", first: 0 };
        self.0.call(Call::plain(event, 0)).await
    }

    async fn write(&mut self, text: &str) {
        assert_eq!(self.deliver(&[model::Value::Text(text)]).await.unwrap().consumed, 1);
    }

    async fn flush(&mut self) -> Vec<u8> {
        self.0.flush().await.unwrap().expect("a position")
    }
}

fn contents(path: &Path) -> String {
    fs::read_to_string(path).unwrap()
}

#[tokio::test]
async fn each_row_is_written_once_whenever_it_crashes() {
    for (seed, mode, kept) in [(1, "append", "earlier\n"), (2, "overwrite", "")] {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("out.txt");
        fs::write(&path, "earlier").unwrap();
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut position, mut committed_rows) = (None::<Vec<u8>>, 0);
        while committed_rows < 100 {
            let config = json!({"format": "lines", "mode": mode});
            let mut sink = Writing::open(&path, config, position.as_deref()).await.unwrap();
            position = Some(sink.flush().await);
            let first = committed_rows;
            for row in (first..100).take(random.usize(..20)) {
                sink.write(&format!("row {row}")).await;
                match random.u8(..8) {
                    0 => (position, committed_rows) = (Some(sink.flush().await), row + 1),
                    1 => drop(sink.flush().await),
                    _ => {}
                }
            }
            append(&path, &"half a ro"[..random.usize(..9)]);
        }
        Writing::lines(&path, position.as_deref()).await.unwrap().flush().await;
        let rows: String = (0..100).map(|row| format!("row {row}\n")).collect();
        assert_eq!(contents(&path), format!("{kept}{rows}"));
    }
}

#[tokio::test]
async fn opening_alone_overwrites_nothing() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "earlier\n").unwrap();
    let mut sink = Writing::open(file.path(), json!({"mode": "overwrite"}), None).await.unwrap();
    assert_eq!(contents(file.path()), "earlier\n");
    sink.flush().await;
    assert_eq!(contents(file.path()), "");
}

#[tokio::test]
async fn it_writes_json_lines_by_default_and_makes_its_folders() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("new/folder/out.jsonl");
    let mut sink = Writing::open(&path, json!({}), None).await.unwrap();
    sink.deliver(&[model::Value::Text("嵐\n"), model::Value::Null]).await.unwrap();
    assert_eq!(contents(&path), "{\"text\":\"嵐\\n\"}\n{\"text\":null}\n");
}

#[tokio::test]
async fn a_value_that_is_not_one_line_fails_alone() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let values = [model::Value::Text("a"), model::Value::Text("b\nc"), model::Value::Null, model::Value::Text("d")];
    let effects = Writing::lines(file.path(), None).await.unwrap().deliver(&values).await.unwrap();
    let failures: Vec<_> = effects.failures.iter().map(|(row, fault)| (*row, fault.kind)).collect();
    assert_eq!((effects.consumed, failures), (4, vec![(1, FaultKind::Invalid), (2, FaultKind::Invalid)]));
    assert_eq!(contents(file.path()), "a\nd\n");
}

#[tokio::test]
async fn another_file_at_its_path_is_never_cut() {
    let folder = tempfile::tempdir().unwrap();
    let (path, rotated) = (folder.path().join("out.txt"), folder.path().join("out.1"));
    let mut sink = Writing::lines(&path, None).await.unwrap();
    sink.write("one").await;
    let position = sink.flush().await;
    drop(sink);
    fs::rename(&path, &rotated).unwrap();

    fs::write(&path, "someone else's\n").unwrap();
    Writing::lines(&path, Some(&position)).await.unwrap().write("two").await;
    assert_eq!(contents(&path), "someone else's\ntwo\n");

    fs::write(&path, "one\nand more\n").unwrap();
    assert_halts(Writing::lines(&path, Some(&position)).await, "truncate -s 4");
    assert_eq!(contents(&path), "one\nand more\n");
}

#[tokio::test]
async fn a_stored_position_lets_no_rows_under_another_header() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut sink = Writing::lines(file.path(), None).await.unwrap();
    sink.write("one").await;
    let position = sink.flush().await;
    drop(sink);
    for format in ["csv", "json"] {
        assert_halts(Writing::open(file.path(), json!({"format": format}), Some(&position)).await, "another header");
    }
    assert_eq!(contents(file.path()), "one\n");
}

#[tokio::test]
async fn a_file_that_cannot_be_written_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out.txt");
    assert_halts(Writing::lines(folder.path(), None).await, "it is a folder");
    let mut sink = Writing::lines(&path, None).await.unwrap();
    assert_halts(Writing::lines(&path, None).await, "another sink is writing it");
    fs::remove_file(&path).unwrap();
    assert_halts(sink.deliver(&[model::Value::Text("lost")]).await, "out.txt was deleted");
}
