use std::time::Duration;

use arashi_sdk::{ErrorKind, prelude::*, testing::*};

use crate::plugin::{aggregators::*, outside::Post, spouts::*};

#[test]
fn a_spout_pauses_and_goes_on_from_its_position() -> Result {
    let host = Host::new();
    let mut numbers = host.task().config(json!({ "count": 5, "pause-ms": 10, "reject": 1 })).spout::<Numbers>()?;
    let pause = Duration::from_millis(10);
    assert_eq!([numbers.poll(2)?, numbers.poll(2)?], [Next::After(pause); 2]);
    host.advance(pause);
    numbers.poll(1)?;
    numbers.restart()?;
    assert_eq!(numbers.poll(100)?, Next::Never);
    assert_eq!(numbers.take("default").column::<i64>("n"), [0, 2, 3, 4]);
    assert_eq!(numbers.take_rejects(), [("number 1".into(), "1".into(), "unlucky".into())]);
    Ok(())
}

#[test]
fn a_spout_hears_verdicts() -> Result {
    let host = Host::new();
    let mut tracked = host.task().config(json!({ "lines": ["a", "b"] })).spout::<Tracked>()?;
    tracked.poll(10)?;
    tracked.fail("b", "no")?;
    tracked.ack("a")?;
    assert_eq!(host.logs(), ["INFO failed b: no", "INFO acked a"]);
    Ok(())
}

#[test]
fn every_form_of_aggregator_folds() -> Result {
    let mut total = Host::new().task().aggregator::<Total, _>()?;
    assert_eq!(total.aggregate([1, 2, 3])?.column::<i64>("value"), [6]);
    assert_eq!(total.aggregate([0; 0])?.column::<i64>("value"), [0]);
    assert!(total.aggregate([i64::MAX, 1]).is_err());
    let mut joined = Host::new().task().aggregator::<Joined, _>()?;
    assert_eq!(joined.aggregate(["a", "b", "c"])?.column::<&str>("value"), ["abc"]);
    let mut largest = Host::new().task().config(json!({ "keep": 2 })).aggregator::<Largest, _>()?;
    assert_eq!(largest.aggregate([9, 1, 2, 7])?.column::<i64>("n"), [9, 7]);
    Ok(())
}

#[test]
fn a_sink_outlasts_an_outage() -> Result {
    let host = Host::new();
    let mut post = host.task().config(json!({ "url": "https://example.com/in" })).sink::<Post>()?;

    host.answer_http(|_| Ok(http::Response::new(503, "")));
    assert_eq!(post.deliver(["a"]).unwrap_err().kind(), ErrorKind::Unavailable);

    host.answer_http(|_| Ok(http::Response::new(200, "")));
    assert_eq!(post.deliver(["a", "", "c"])?, [Ok(()), Err(Error::invalid("the line is empty")), Ok(())]);
    assert_eq!(host.requests()[1].body, b"test/0 a\ntest/2 c\n");
    Ok(())
}

fn country_of(address: &str, token: &str) -> Result<String> {
    let request = http::get("https://geo.example.com/country").query("ip", address);
    request.header("authorization", format!("Bearer {token}")).send()?.error_for_status()?.json()
}

#[test]
fn text_in_a_query_stays_text() -> Result {
    let host = Host::new();
    host.answer_http(|_| Ok(http::Response::new(200, "\u{FEFF}\"JP\"")));
    assert_eq!(country_of("a&b=c#é /", "t")?, "JP");
    assert_eq!(host.requests()[0].url, "https://geo.example.com/country?ip=a%26b%3Dc%23%C3%A9%20%2F");
    assert_eq!(http::get("http://a/?x=1#end").query("y", 2).url, "http://a/?x=1&y=2#end");
    let request = http::post("http://a").json(&[1])?;
    assert_eq!((&*request.headers[0].1, &*request.body), ("application/json", &b"[1]"[..]));
    Ok(())
}

#[test]
fn a_status_says_what_the_host_should_do() {
    use ErrorKind::{Invalid, Retry, Unavailable};
    for (status, kind) in
        [(304, Invalid), (404, Invalid), (408, Retry), (500, Retry), (429, Unavailable), (503, Unavailable)]
    {
        let error = http::Response::new(status, "é".repeat(9999)).error_for_status().unwrap_err();
        assert_eq!(
            (error.kind(), error.message()),
            (kind, &*format!("the server answered {status}: {}", "é".repeat(200)))
        );
    }
}
