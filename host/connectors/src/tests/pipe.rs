use std::io::{self, Write};

use super::*;
use crate::pipe::Pipe;

#[tokio::test]
async fn a_line_is_given_as_soon_as_it_is_whole() {
    let (reader, mut writer) = io::pipe().unwrap();
    let format = input_format(&Value::Null);
    let pipe = Pipe::spawn("pipe".into(), &format, || Ok(reader)).unwrap();
    let mut reading = Reading::new(Box::new(pipe), format.fields(), Positions::new());
    assert_eq!(reading.poll(10).await.unwrap(), Resume::WhenReady);

    writer.write_all(b"one\ntw").unwrap();
    reading.source.ready().await;
    assert_eq!(reading.poll(10).await.unwrap(), Resume::WhenReady);
    assert_eq!(reading.lines(), ["one"]);

    writer.write_all(b"o\nthree").unwrap();
    drop(writer);
    assert_eq!(reading.finish().await.unwrap().lines(), ["one", "two", "three"]);
}
