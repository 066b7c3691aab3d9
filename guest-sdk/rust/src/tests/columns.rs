use std::time::Duration;

use super::*;
use crate::{Json, Timestamp};

#[derive(Clone, Debug, PartialEq, Tuple)]
struct Everything<'a> {
    flag: Option<bool>,
    number: Option<i64>,
    ratio: f64,
    #[tuple(rename = "user-name", key)]
    name: Option<&'a str>,
    r#type: Vec<u8>,
    at: Timestamp,
    document: Option<Json<Vec<String>>>,
}

#[test]
fn a_struct_describes_its_fields() {
    let names = "(flag: bool, number: int, ratio: float, user-name: text, type: bytes, at: timestamp, document: json)";
    assert_eq!(Field::list(Everything::FIELDS), names);
    let nullable: Vec<_> = Everything::FIELDS.iter().map(Field::is_nullable).collect();
    assert_eq!(nullable, [true, true, false, true, false, false, true]);
    assert_eq!(Everything::KEY, [3]);
}

#[test]
fn columns_have_the_layout_of_the_contract() {
    let text = column([Some("ab"), None, Some("é")]);
    assert_eq!((text.validity[0] & 7, &text.offsets[..], &text.data[..]), (5, &[0, 2, 2, 4][..], "abé".as_bytes()));
    let numbers = column([Some(1i64), Some(-2)]);
    assert!(numbers.validity.is_empty() && numbers.offsets.is_empty());
    assert_eq!(numbers.data, [1i64.to_le_bytes(), (-2i64).to_le_bytes()].concat());
    assert_eq!(column([None, Some(true)]).data, [0, 1]);
    assert_eq!(column::<&str>([]).offsets, [0]);
}

#[test]
fn values_of_every_length_are_copied_whole() {
    let bytes: Vec<u8> = (1..=200).collect();
    let written: Vec<_> = (0..100).map(|length| &bytes[length..2 * length]).collect();
    assert_eq!(rows::<&[u8]>(&batch(written.clone())), written);
}

#[test]
fn what_survives_a_truncation_reads_back() {
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut builder, mut expected) = (BatchBuilder::new(Everything::FIELDS), Vec::new());
        for _ in 0..40 {
            let tuple = Everything {
                flag: random.bool().then(|| random.bool()),
                number: random.bool().then(|| random.i64(..)),
                ratio: random.f64(),
                name: random.choice([None, Some(""), Some("嵐"), Some("a name of more than sixteen bytes")]).unwrap(),
                r#type: vec![random.u8(..); random.usize(..5)],
                at: Timestamp::from_micros(random.i64(..)),
                document: random.bool().then(|| Json(vec!["\"".into(); random.usize(..3)])),
            };
            builder.push(&tuple);
            expected.push(tuple);
            match random.u8(..10) {
                0 | 1 => {
                    expected.truncate(random.usize(..=expected.len()));
                    builder.truncate(expected.len());
                }
                2 => {
                    assert_eq!(rows::<Everything>(&builder.take(expected.len())), expected.split_off(0), "seed {seed}")
                }
                _ => {}
            }
        }
    }
}

#[test]
fn time_rounds_down_and_never_wraps() {
    let (before_1970, last) = (Timestamp::from_micros(-1), Timestamp::from_micros(i64::MAX));
    assert_eq!((before_1970.as_millis(), before_1970.as_secs()), (-1, -1));
    assert_eq!(before_1970 + Duration::MAX, last);
    assert_eq!(before_1970 - Duration::MAX, Timestamp::from_secs(i64::MIN));
    assert_eq!(last.duration_since(before_1970), Duration::from_micros(1 << 63));
    assert_eq!(before_1970.duration_since(last), Duration::ZERO);
}
