use std::time::Duration;

use super::*;
use crate::{prelude::*, wit::spout};

/// Each partition counts to three, pausing for as many milliseconds as its name says. It rejects 2.
struct Counter {
    numbers: Stream<i64>,
}

impl Spout for Counter {
    type Position = i64;

    fn new(setup: &mut Setup) -> Result<Self> {
        setup.enable(Feature::HearsAcks);
        Ok(Self { numbers: setup.stream("default") })
    }

    fn partitions(&self, _: &Task) -> Vec<String> {
        ["0", "1", "10"].map(String::from).into()
    }

    fn next(&mut self, number: &mut i64, poll: &Poll) -> Result<Next> {
        *number += 1;
        if *number == 2 {
            poll.reject("the second place", 2, "it is even");
        } else {
            self.numbers.emit(0);
            self.numbers.emit_with_id(number.to_string(), *number);
            self.numbers.emit(0);
        }
        Ok(if *number < 3 { Next::After(Duration::from_millis(poll.partition().parse()?)) } else { Next::Never })
    }

    fn fail(&mut self, partition: &str, id: &[u8], reason: &str) -> Result {
        Err(Error::fatal(format!("{partition} {} {reason}", str::from_utf8(id)?)))
    }
}

fn open_first_of_two(positions: &[(&str, &str)]) -> Result<(Instance, Vec<String>)> {
    let position = |&(partition, at): &(&str, &str)| spout::Position { partition: partition.into(), at: at.into() };
    let positions: Vec<_> = positions.iter().map(position).collect();
    Entry::of::<Counter, _>("it").open(types::Task { count: 2, ..task(&[]) }, &positions)
}

#[test]
fn partitions_are_dealt_out_and_each_resumes_and_waits_by_itself() {
    let ((Driver::Spout(mut spout), runtime), partitions) = open_first_of_two(&[("10", "1")]).unwrap() else {
        panic!()
    };
    assert_eq!(partitions, ["0", "10"]);
    let mut poll_at = |millis: u64| {
        crate::testing::Host::current().advance(Duration::from_millis(millis) - crate::monotonic());
        let polled = spout.next(&runtime, 100).unwrap();
        let chunk = |chunk: &spout::Chunk| {
            let position = str::from_utf8(chunk.position.as_ref().unwrap()).unwrap();
            format!("{}@{position} {}/{}", chunk.partition, chunk.outputs.len(), chunk.rejects.len())
        };
        format!("{:?} {:?}", polled.chunks.iter().map(chunk).collect::<Vec<_>>(), polled.resume)
    };
    assert_eq!(poll_at(0), r#"["0@1 1/0", "10@2 0/1"] Resume::Now"#);
    assert_eq!(poll_at(1), r#"["0@2 0/1"] Resume::Now"#);
    assert_eq!(poll_at(3), r#"["0@3 1/0"] Resume::AfterUs(7000)"#);
    assert_eq!(poll_at(10), r#"["10@3 1/0"] Resume::Never"#);
}

#[test]
fn only_tuples_with_ids_are_reported() {
    let ((Driver::Spout(mut spout), runtime), _) = open_first_of_two(&[]).unwrap() else { panic!() };
    let polled = spout.next(&runtime, 100).unwrap();
    assert_eq!(values::<&str>(polled.chunks[0].outputs[0].ids.as_ref().unwrap(), 3), ["", "1", ""]);
    let failure = |id| [spout::Verdict { partition: "0".into(), ids: column(["", id]), failure: Some("lost".into()) }];
    assert_eq!(spout.settle(&runtime, &failure("")), Ok(()));
    assert_eq!(spout.settle(&runtime, &failure("1")), Err(Error::fatal("0 1 lost")));
}

#[test]
fn a_position_of_another_type_is_refused() {
    let error = open_first_of_two(&[("10", "[]")]).err().unwrap();
    assert!(error.message().starts_with("the position of partition `10` does not fit"), "{error}");
}
