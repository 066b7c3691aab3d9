//! Reads nginx's `combined` log format, with `$request_time` added at its end.

use arashi_sdk::prelude::*;

export! { "parse" => Parse }

const EXPECTED: &str = "expected nginx's `combined` format, followed by `$request_time`";

#[derive(Tuple)]
struct Line<'a> {
    line: &'a str,
}

#[derive(Tuple)]
struct Request<'a> {
    at: Timestamp,
    route: &'a str,
    /// 1 for a status of 500 or more, so that a sum counts them.
    failed: i64,
    millis: f64,
}

struct Parse {
    requests: Stream<Request<'static>>,
}

impl Bolt for Parse {
    type Input<'a> = Line<'a>;

    fn new(setup: &mut Setup) -> Result<Self> {
        Ok(Self { requests: setup.stream("default") })
    }

    fn execute(&mut self, Line { line }: Line, _: &Context) -> Result {
        let (time, request, status, seconds) = split(line).ok_or_else(|| Error::invalid(EXPECTED))?;
        let at = jiff::Timestamp::strptime("%d/%b/%Y:%H:%M:%S %z", time).map_err(Error::invalid)?;
        self.requests.emit(Request {
            at: Timestamp::from_secs(at.as_second()),
            route: &route(request, status),
            failed: i64::from(status >= 500),
            millis: (seconds * 1000.0).round(),
        });
        Ok(())
    }
}

/// nginx escapes the quotes in what a client sends, so those in a line are its own. Brackets are not
/// escaped, so the time is the last thing in them before the request.
fn split(line: &str) -> Option<(&str, &str, u16, f64)> {
    let (before, rest) = line.split_once("] \"")?;
    let (request, rest) = rest.split_once("\" ")?;
    let (status, seconds) = (rest.split(' ').next()?, rest.trim_end().rsplit_once("\" ")?.1);
    Some((before.rsplit_once('[')?.1, request, status.parse().ok()?, seconds.parse().ok()?))
}

/// `GET /users/42?tab=posts HTTP/1.1` is `GET /users/:id`. Paths that do not exist share one route,
/// so that a scanner cannot make a row of each.
fn route(request: &str, status: u16) -> String {
    let mut words = request.split(' ');
    let (Some(method), Some(target), false) = (words.next(), words.next(), matches!(status, 400 | 404)) else {
        return "(unknown)".to_owned();
    };
    let segments = target.split('?').next().unwrap_or_default().split('/');
    let segments: Vec<_> = segments.map(|segment| if is_id(segment) { ":id" } else { segment }).collect();
    format!("{method} {}", segments.join("/"))
}

/// A number, a UUID or a hash.
fn is_id(segment: &str) -> bool {
    let is_number = !segment.is_empty() && segment.bytes().all(|byte| byte.is_ascii_digit());
    is_number || (segment.len() >= 16 && segment.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-'))
}
