use std::time::Duration;

use arashi_sdk::{ErrorKind, prelude::*, testing::*};

use crate::plugin::{flow::*, obey::Obey, outside::*, values::Keyed, words::*};

#[derive(Tuple)]
struct Order<'a> {
    key: &'a str,
    op: &'a str,
    a: i64,
    b: i64,
}

fn order(op: &str, a: i64, b: i64) -> Order<'_> {
    Order { key: "k", op, a, b }
}

#[test]
fn counts_outlive_an_instance() -> Result {
    let mut count = Host::new().task().config(json!({ "emit": "totals" })).bolt::<Count>()?;
    count.send("to")?;
    count.restart()?;
    count.send_batch(["be", "to"])?;
    assert_eq!(count.value::<i64>("count", "to"), Some(2));

    count.finish()?;
    assert_eq!(count.take("default").json(), json!([{ "word": "be", "count": 1 }, { "word": "to", "count": 2 }]));
    Ok(())
}

#[test]
fn a_bad_config_is_an_error() {
    let error = Host::new().task().config(json!({ "emits": "totals" })).bolt::<Count>().err().unwrap();
    assert!(error.message().contains("`emits`"), "{error}");
}

#[test]
#[should_panic(expected = "the test gives (value: int), which has no `word`")]
fn a_tuple_that_does_not_fit_fails_the_test() {
    Host::new().task().bolt::<Count>().unwrap().send(7).unwrap();
}

#[test]
fn a_failing_tuple_leaves_no_effects() -> Result {
    let mut obey = Host::new().task().bolt::<Obey>()?;
    let failing = ["say empty set put timer invalid", "say empty set put timer retry"].map(|op| order(op, 2, 2));
    let outcomes = obey.send_batch([order("set put", 1, 1)].into_iter().chain(failing).chain([order("get", 0, 0)]))?;
    let kinds: Vec<_> = outcomes.into_iter().map(|outcome| outcome.err().map(|error| error.kind())).collect();
    assert_eq!(kinds, [None, Some(ErrorKind::Invalid), Some(ErrorKind::Retry), None]);
    assert_eq!(obey.take("default").json(), json!([{ "key": "k", "what": "value", "a": 1, "b": null }]));
    assert_eq!((obey.map::<i64, i64>("map", "k"), obey.timers()), (vec![(1, 1)], vec![]));
    Ok(())
}

#[test]
fn maps_are_read_in_order_across_pages() -> Result {
    let mut obey = Host::new().task().bolt::<Obey>()?;
    obey.send_batch((-50..50).rev().map(|a| order("put", a, 2 * a)))?;
    obey.send(Order { key: "other", op: "put", a: 0, b: 7 })?;
    obey.send(order("remove", 0, 0))?;
    obey.send(order("scan entry", -40, 40))?;
    let expected: Vec<_> = (-40..40).filter(|&a| a != 0).chain([-40]).map(|a| Some(2 * a)).collect();
    assert_eq!(obey.take("default").column::<Option<i64>>("b"), expected);
    obey.send(order("empty", 0, 0))?;
    assert_eq!([obey.map::<i64, i64>("map", "k"), obey.map("map", "other")], [vec![], vec![(0, 7)]]);
    Ok(())
}

#[test]
fn timers_follow_their_clocks() -> Result {
    let host = Host::new();
    let (start, mut obey) = (host.now(), host.task().bolt::<Obey>()?);
    let orders =
        [("soon", 2000, 2), ("soon", 1000, 1), ("timer", 9, 4), ("timer", 5, 3), ("timer", 7, 0), ("cancel", 7, 0)];
    obey.send_batch(orders.map(|(op, a, b)| order(op, a, b)))?;
    let fired =
        |obey: &mut TestBolt| obey.take("default").column::<Option<i64>>("b").into_iter().flatten().collect::<Vec<_>>();

    obey.advance(Duration::from_millis(999))?;
    assert_eq!(fired(&mut obey), [0; 0]);
    obey.advance(Duration::from_millis(1001))?;
    assert_eq!((fired(&mut obey), host.now()), (vec![1, 2], start + Duration::from_secs(2)));
    obey.advance_watermark(Timestamp::from_micros(8))?;
    assert_eq!(fired(&mut obey), [3]);
    obey.finish()?;
    assert_eq!(fired(&mut obey), [4]);
    obey.send_at(Timestamp::from_micros(11), order("time", 0, 0))?;
    assert_eq!(obey.take("default").json()[0]["a"], 11);
    Ok(())
}

struct Forgetful(ValueState<bool>);

impl Bolt for Forgetful {
    type Input<'a> = ();

    fn new(setup: &mut Setup) -> Result<Self> {
        Ok(Self(setup.value(State::named("seen").expires_after(Duration::from_secs(60)))))
    }

    fn execute(&mut self, (): (), _: &Context) -> Result {
        self.0.set(true);
        Ok(())
    }
}

#[test]
fn state_expires() -> Result {
    let mut bolt = Host::new().task().bolt::<Forgetful>()?;
    bolt.send(())?;
    for (seconds, left) in [(59, Some(true)), (1, None)] {
        bolt.advance(Duration::from_secs(seconds))?;
        assert_eq!(bolt.value::<bool>("seen", ()), left);
    }
    Ok(())
}

#[test]
fn ticks_visit_keys_and_the_end_may_take_many_calls() -> Result {
    let mut ticker = Host::new().task().bolt::<Ticker>()?;
    ticker.send_batch(["a", "b", "a"])?;
    ticker.tick()?;
    ticker.tick()?;
    ticker.finish()?;
    assert_eq!(ticker.take("default").column::<i64>("count"), [2, 1, -1, -1, 0, 1, 2]);
    Ok(())
}

#[derive(Clone, Copy, Debug, PartialEq, Tuple)]
struct Key<'a> {
    flag: Option<bool>,
    real: Option<f64>,
    blob: Option<&'a [u8]>,
    at: Option<Timestamp>,
}

#[test]
fn a_field_that_the_test_leaves_out_is_null() -> Result {
    let mut keyed = Host::new().task().bolt::<Keyed>()?;
    let key = Key { flag: Some(true), real: Some(-0.5), blob: Some(&[0, 255]), at: Some(Timestamp::from_micros(-1)) };
    keyed.send_batch([key; 2])?;
    keyed.finish()?;
    let counted = keyed.take("default");
    assert_eq!(counted.read::<Key>(), [key]);
    let row =
        json!({ "flag": true, "whole": null, "real": -0.5, "text": null, "blob": [0, 255], "at": -1, "count": 2 });
    assert_eq!(counted.json(), json!([row]));
    Ok(())
}

#[test]
fn inputs_and_subscribers_are_as_declared() -> Result {
    let task = Host::new().task().index(1, 3).input::<crate::Number>("numbers").input::<crate::Line>("lines");
    let mut who = task.bolt::<WhoAmI>()?;
    who.send_from("lines", "hello")?;
    let place = &who.take("default").json()[0];
    assert_eq!(json!([place["index"], place["source"], place["line"]]), json!([1, "lines", "hello"]));

    let mut route = Host::new().task().subscriber("aimed", "two", 2).subscriber("aimed", "three", 3).bolt::<Route>()?;
    route.send(5)?;
    assert_eq!(route.take("aimed").targets(), [("two", 1), ("three", 2)]);
    assert_eq!([route.take("even").len(), route.take("odd").len()], [0, 1]);
    Ok(())
}

struct Outline(Stream<String>);

impl WindowBolt for Outline {
    type Input<'a> = &'a str;

    fn new(setup: &mut Setup) -> Result<Self> {
        Ok(Self(setup.stream("default")))
    }

    fn execute(&mut self, window: Window<&str>, cx: &Context) -> Result {
        self.0.emit(format!("{} {:?} {}", cx.key::<&str>()?, window.bounds(), window.tuples().len()));
        Ok(())
    }
}

#[test]
fn a_window_comes_with_its_key() -> Result {
    let mut bolt = Host::new().task().group_by(&["value"]).window_bolt::<Outline>()?;
    bolt.window(4..6, ["a", "a"])?;
    assert_eq!(bolt.take("default").column::<&str>("value"), ["a 4..6 2"]);
    Ok(())
}

#[test]
fn held_tuples_are_tracked() -> Result {
    let mut bundle = Host::new().task().config(json!({ "size": 2 })).bolt::<Bundle>()?;
    bundle.send_batch(["a", "refuse"])?;
    assert_eq!((bundle.held(), bundle.take_settled()), (1, vec![Err(Error::invalid("refused"))]));
    bundle.send("b")?;
    assert_eq!((bundle.held(), bundle.take_settled()), (0, vec![Ok(()); 2]));
    assert_eq!(bundle.take("default").json(), json!([{ "lines": ["a", "b"] }]));
    Ok(())
}

#[test]
fn lookups_files_logs_and_metrics_are_each_hosts_own() -> Result {
    let (host, other) = (Host::new(), Host::new());
    host.add_lookup("counts", "to", 2);
    host.add_file("/data/a.txt", "\u{FEFF}text");
    let mut look = host.task().config(json!({ "state": "counts" })).bolt::<Look>()?;
    let (mut read, mut talk) = (host.task().bolt::<Read>()?, host.task().bolt::<Talk>()?);
    assert!(other.task().bolt::<Read>()?.send("/data/a.txt").is_err());

    look.send_batch(["to", "be"])?;
    assert_eq!(look.take("default").column::<Option<i64>>("count"), [Some(2), None]);
    read.send("/data/a.txt")?;
    assert_eq!(read.take("default").column::<&str>("text"), ["text"]);
    assert_eq!(arashi_sdk::fs::list("/")?, ["data"]);
    talk.send_batch(["ab", "c"])?;
    assert_eq!((&*host.logs()[2], other.logs().len()), ("WARN warn ab", 0));
    assert_eq!((host.counter("lines"), host.gauge("last_length")), (2.0, Some(1.0)));
    assert_eq!(host.histogram("lengths"), [2.0, 1.0]);
    Ok(())
}
