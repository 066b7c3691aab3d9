use super::*;
use crate::{ErrorKind, data::field, prelude::*};

/// Emits as many tuples as its input says, and then fails if that is 13 or 14.
struct FanOut(Stream<i64>, i64);

impl Bolt for FanOut {
    type Input<'a> = i64;

    fn new(setup: &mut Setup) -> Result<Self> {
        Ok(Self(setup.stream("default"), 0))
    }

    fn execute(&mut self, count: i64, _: &Context) -> Result {
        (0..count).for_each(|number| self.0.emit(number));
        match count {
            13 => Err(Error::invalid("unlucky")),
            14 => Err(Error::unavailable("closed")),
            _ => Ok(()),
        }
    }

    fn finish(&mut self, cx: &Context) -> Result {
        while self.1 < 100_000 && !cx.is_full() {
            self.0.emit(self.1);
            self.1 += 1;
        }
        if self.1 < 100_000 {
            cx.call_again();
        }
        Ok(())
    }
}

fn fan_out(counts: &[i64]) -> bolt::Effects {
    execute(&mut open::<FanOut, _>(task(&[])), &call(tuples(0, batch(counts.to_vec())))).unwrap()
}

#[test]
fn an_export_that_reads_no_config_refuses_any() {
    let error = describe::<FanOut, _>(r#"{"size": 1}"#).unwrap_err();
    assert_eq!(error.message(), "unknown key `size`; this export takes no config");
}

#[test]
fn a_call_stops_after_the_tuple_that_spends_its_budget() {
    let effects = fan_out(&[1, 100_000, 1]);
    assert_eq!((effects.consumed, effects.outputs[0].tuples.rows), (2, 100_001));
}

#[test]
fn only_an_invalid_tuple_lets_the_call_go_on() {
    let effects = fan_out(&[1, 13, 2, 14, 1]);
    let failures: Vec<_> = effects.failures.iter().map(|failure| (failure.row, failure.error.kind)).collect();
    assert_eq!(failures, [(1, types::ErrorKind::Invalid), (3, types::ErrorKind::Unavailable)]);
    assert_eq!((effects.consumed, &effects.outputs[0].parents[..]), (4, &[0, 2, 2][..]));
}

#[test]
fn finish_can_take_several_calls() {
    let mut instance = open::<FanOut, _>(task(&[]));
    let [first, second] = [(); 2].map(|()| execute(&mut instance, &call(bolt::Event::Finish)).unwrap());
    assert_eq!((first.again, second.again), (true, false));
    assert_eq!(first.outputs[0].tuples.rows + second.outputs[0].tuples.rows, 100_000);
}

/// Holds every tuple, and sends the last task of its reader one that is anchored to them all.
struct Gather {
    holder: Holder,
    held: Vec<Held>,
    out: DirectStream<i64>,
}

impl Bolt for Gather {
    type Input<'a> = &'a str;

    fn new(setup: &mut Setup) -> Result<Self> {
        Ok(Self { holder: setup.holder(), held: Vec::new(), out: setup.direct_stream("default") })
    }

    fn execute(&mut self, text: &str, _: &Context) -> Result {
        self.held.push(self.holder.hold());
        let reader = &self.out.subscribers()[0];
        self.out.emit_unanchored(reader.task(0), 0);
        self.out.emit_anchored(reader.task(reader.tasks() - 1), &self.held, text.parse::<i64>()?);
        self.held.iter().for_each(Held::extend);
        Ok(())
    }
}

#[test]
fn anchors_and_targets_leave_out_a_tuple_that_failed() {
    let subscribers = vec![types::Subscriber { stream: 0, component: "reader".into(), first_target: 4, tasks: 3 }];
    let mut instance = open::<Gather, _>(types::Task { subscribers, ..task(&[]) });
    let effects = execute(&mut instance, &call(tuples(0, batch(["7", "seven", "8"])))).unwrap();
    assert_eq!(effects.failures[0].error.message, "invalid digit found in string");
    let output = &effects.outputs[0];
    assert_eq!((rows::<i64>(&output.tuples), &output.targets[..]), (vec![0, 7, 0, 8], &[4, 6, 4, 6][..]));
    let anchors: Vec<_> = output.anchors.iter().map(|anchors| (anchors.row, &anchors.tuples[..])).collect();
    assert_eq!(anchors, [(0, &[][..]), (1, &[FIRST_ID]), (2, &[]), (3, &[FIRST_ID, FIRST_ID + 2])]);
    assert!(effects.holds.iter().all(|change| change.tuple != FIRST_ID + 1));
}

#[derive(Tuple)]
struct Order<'a> {
    item: &'a str,
    extras: Json<Vec<i64>>,
}

struct Ledger(Stream<i64>);

impl Bolt for Ledger {
    type Input<'a> = Row<'a>;

    fn new(setup: &mut Setup) -> Result<Self> {
        Ok(Self(setup.stream("default")))
    }

    fn execute(&mut self, row: Row, cx: &Context) -> Result {
        let cents = match cx.input().component.as_str() {
            "orders" => row.parse::<Order>()?.extras.iter().sum(),
            _ => row.get::<i64>("cents")?,
        };
        self.0.emit(cents);
        Ok(())
    }
}

#[test]
fn rows_are_read_by_name_and_checked() {
    let inputs = vec![
        input("orders", &[field::<Json>("extras"), field::<&str>("item")]),
        input("refunds", &[field::<i64>("cents")]),
        input("other", &[field::<f64>("cents")]),
        input("other", &[field::<Option<i64>>("cents")]),
        input("other", &[field::<i64>("pence")]),
    ];
    let mut instance = open::<Ledger, _>(types::Task { inputs, ..task(&[]) });
    let mut run = |input, batch| execute(&mut instance, &call(tuples(input, batch))).unwrap();

    let effects = run(0, types::Batch { rows: 2, columns: vec![column(["[1, 2]", "{}"]), column(["tea", "jam"])] });
    assert_eq!(rows::<i64>(&effects.outputs[0].tuples), [3]);
    assert!(effects.failures[0].error.message.starts_with("field `extras`: invalid type: map"));
    assert_eq!(rows::<i64>(&run(1, batch([-5])).outputs[0].tuples), [-5]);
    for (input, expected) in [(2, "`cents` is float, but"), (3, "as an `Option`"), (4, "but gets (pence: int)")] {
        let error = &run(input, batch([1])).failures[0].error;
        assert!(error.kind == types::ErrorKind::Fatal && error.message.contains(expected), "{error:?}");
    }
}

struct Price {
    prices: Lookup<String, i64>,
    found: Vec<Option<i64>>,
    out: Stream<Option<i64>>,
}

impl Bolt for Price {
    type Input<'a> = &'a str;

    fn new(setup: &mut Setup) -> Result<Self> {
        Ok(Self { prices: setup.lookup("prices"), found: Vec::new(), out: setup.stream("default") })
    }

    fn before_batch(&mut self, items: Batch<&str>, _: &Context) -> Result {
        self.found = self.prices.get_many(items.iter().collect::<Result<Vec<_>>>()?)?;
        Ok(())
    }

    fn execute(&mut self, _: &str, cx: &Context) -> Result {
        self.out.emit(self.found[cx.row()]);
        Ok(())
    }
}

#[test]
fn a_batch_can_be_looked_up_at_once() {
    let effects = execute(&mut open::<Price, _>(task(&[])), &call(tuples(0, batch(["4", "x", "6"])))).unwrap();
    assert_eq!(rows::<Option<i64>>(&effects.outputs[0].tuples), [Some(4), None, Some(6)]);
}

/// Emits too early, and keeps state of a type that can stop fitting.
struct Hasty(Stream<f64>, ValueState<Json<u8>>);

impl Bolt for Hasty {
    type Input<'a> = f64;

    fn new(setup: &mut Setup) -> Result<Self> {
        Ok(Self(setup.stream("default"), setup.value("small")))
    }

    fn before_batch(&mut self, batch: Batch<f64>, _: &Context) -> Result {
        self.0.emit(batch.column::<f64>("value")?.iter().sum::<Result<f64>>()?);
        Ok(())
    }

    fn execute(&mut self, _: f64, _: &Context) -> Result {
        self.1.take();
        Ok(())
    }
}

#[test]
fn misuse_is_fatal_and_leaves_nothing_behind() {
    let mut instance = open::<Hasty, _>(task(<f64 as Tuple>::FIELDS));
    let keys = bolt::Keys { distinct: batch([()]), indices: vec![0], values: vec![column([Json(300)])] };
    for (keys, expected) in [(None, "emitted a tuple in `before_batch`"), (Some(keys), "state `small` holds a value")] {
        let error = execute(&mut instance, &bolt::Call { keys, ..call(tuples(0, batch([1.5]))) }).unwrap_err();
        assert!(error.kind() == ErrorKind::Fatal && error.message().contains(expected), "{error}");
        assert!(execute(&mut instance, &call(bolt::Event::Tick)).unwrap().outputs.is_empty());
    }
}

struct Spell(Stream<String>);

impl WindowBolt for Spell {
    type Input<'a> = &'a str;

    fn new(setup: &mut Setup) -> Result<Self> {
        Ok(Self(setup.stream("default")))
    }

    fn execute(&mut self, window: Window<&str>, _: &Context) -> Result {
        let time = window.time(0).unwrap().as_micros();
        self.0.emit(format!("{:?} {time} {}", window.bounds(), window.tuples().concat()));
        Ok(())
    }
}

#[test]
fn each_window_gets_its_own_rows() {
    let windows = [(0, 2), (10, 1)].map(|(start, rows)| bolt::Window { start, end: start + 10, rows }).into();
    let windows = bolt::Windows { windows, batch: batch(["a", "b", "c"]), inputs: vec![0; 3], times: vec![3, 4, 15] };
    let effects = execute(&mut open::<Spell, _>(task(&[])), &call(bolt::Event::Windows(windows))).unwrap();
    assert_eq!(rows::<&str>(&effects.outputs[0].tuples), ["0..10 3 ab", "10..20 15 c"]);
    assert_eq!(effects.outputs[0].parents, [0, 1]);
}
