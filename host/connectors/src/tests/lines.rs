use super::*;
use crate::format::{BLOCK_BYTES, Decoder, Progress};

fn decoder(max_line_bytes: usize) -> Decoder {
    let format = input_format(&json!({"max-record-size": max_line_bytes}));
    Decoder::new(&format, "test".into(), Progress::default())
}

#[tokio::test]
async fn every_way_of_saving_gives_the_same_lines() {
    for text in ["a b\n\n嵐の夜\n", "a b\r\n\r\n嵐の夜\r\n", "\u{FEFF}a b\n\n嵐の夜\n", "a b\n\r\n嵐の夜"] {
        let read = read(text, json!({})).await.unwrap();
        assert_eq!(read.lines(), ["a b", "", "嵐の夜"], "{text:?}");
        assert_eq!(read.numbers, [1, 2, 3]);
        assert_eq!(read.rejects, []);
    }
}

#[tokio::test]
async fn an_empty_file_has_no_lines() {
    for text in ["", "\u{FEFF}"] {
        let read = read(text, json!({})).await.unwrap();
        assert!(read.rows.is_empty() && read.rejects.is_empty());
    }
}

#[tokio::test]
async fn a_bad_line_is_rejected_alone() {
    let read = read(b"12345678\r\ncaf\xE9\n123456789\nlast", json!({"max-record-size": 8})).await.unwrap();
    assert_eq!(read.lines(), ["12345678", "last"]);
    assert_eq!(read.numbers, [1, 4]);
    assert_eq!(read.rejected_places(), ["line 2", "line 3"]);
    assert_says(&read.rejects[0].reason, "not UTF-8 at byte 4");
    assert_says(&read.rejects[1].reason, "limit of 8 B; raise `max-record-size`");
}

#[tokio::test]
async fn a_file_that_is_not_utf8_text_is_refused_whole() {
    assert_halts(read(b"\xFF\xFEa\0b\0\n\0", json!({})).await, "is UTF-16");
    assert_halts(read(b"a\0b\0\n\0", json!({})).await, "is UTF-16");
    assert_halts(read(b"PK\x03\x04", json!({})).await, "a spreadsheet");
}

#[tokio::test]
async fn lines_that_end_in_cr_alone_are_not_taken_for_one_line() {
    for text in ["a\rb\r".to_owned(), "a\rb".to_owned(), "word\r".repeat(100)] {
        let read = read(text, json!({"max-record-size": 20})).await.unwrap();
        assert_eq!((read.lines(), read.rejected_places()), (vec![], vec!["line 1"]));
        assert_says(&read.rejects[0].reason, "end in CR alone");
    }
}

#[test]
fn an_endless_line_is_one_reject_in_flat_memory() {
    let (mut decoder, block) = (decoder(1 << 20), vec![b'x'; BLOCK_BYTES]);
    let mut rejects = Vec::new();
    for _ in 0..200 {
        decoder.feed(&block[..], block.len()).unwrap();
        assert!(decoder.pending().len() <= (1 << 20) + BLOCK_BYTES);
        rejects.extend(decoder.decode(100, usize::MAX).unwrap().0.rejects);
    }
    assert_eq!(rejects.len(), 1);
    assert!(rejects[0].content.len() < 10_000);
}

/// Each line's text, or `None` for a reject.
fn naive_lines(bytes: &[u8], max_line_bytes: usize) -> Vec<Option<String>> {
    let bytes = bytes.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(bytes);
    let text = |line: &[u8]| {
        let line = line.strip_suffix(b"\n").unwrap_or(line);
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        let ends_in_cr_alone = line.contains(&b'\r') && !bytes.contains(&b'\n');
        String::from_utf8(line.to_vec()).ok().filter(|line| line.len() <= max_line_bytes && !ends_in_cr_alone)
    };
    bytes.split_inclusive(|&byte| byte == b'\n').map(text).collect()
}

#[test]
fn lines_do_not_depend_on_how_the_bytes_arrive() {
    let pieces: [&[u8]; 8] = [b"\n", b"\r\n", b"\r", b"a", b"word ", "嵐".as_bytes(), b"\xE9", "\u{FEFF}".as_bytes()];
    for seed in 0..5000 {
        let mut random = fastrand::Rng::with_seed(seed);
        let bytes: Vec<u8> = (0..random.usize(..40)).flat_map(|_| pieces[random.usize(..8)]).copied().collect();
        let max_line_bytes = random.usize(1..20);
        let (mut decoder, mut unread, mut consumed) = (decoder(max_line_bytes), &bytes[..], Vec::new());
        let mut found = Vec::new();
        while !decoder.is_finished() {
            if decoder.is_starved() && decoder.feed(&mut unread, random.usize(1..30)).unwrap() == 0 {
                decoder.end();
            }
            let (chunk, used) = decoder.decode(random.usize(1..5), usize::MAX).unwrap();
            consumed.extend_from_slice(used);
            for column in chunk.outputs.iter().map(|output| &output.batch.columns[0]) {
                found.extend((0..column.len()).map(|row| String::from_utf8(column.raw(row).to_vec()).ok()));
            }
            for reject in chunk.rejects {
                found.insert(reject.place["line ".len()..].parse::<usize>().unwrap() - 1, None);
            }
        }
        assert_eq!(found, naive_lines(&bytes, max_line_bytes), "seed {seed}");
        assert_eq!(consumed, bytes, "seed {seed}");
    }
}
