//! What the WIT's imports do in a native build.

use super::Host;
use crate::wit::bindings::arashi::plugin as wit;

pub mod host {
    use std::hash::{DefaultHasher, Hasher};

    use super::Host;
    pub use super::wit::host::Level;

    pub fn log(level: Level, message: &str) {
        let level = match level {
            Level::Debug => log::Level::Debug,
            Level::Info => log::Level::Info,
            Level::Warn => log::Level::Warn,
            Level::Error => log::Level::Error,
        };
        // Cargo shows it if the test fails.
        eprintln!("{level} {message}");
        Host::current().0.logs.borrow_mut().push((level, message.to_owned()));
    }

    pub fn report_panic(message: &str, location: &str) {
        eprintln!("panicked at {location}: {message}");
    }

    pub fn now() -> i64 {
        Host::current().now().as_micros()
    }

    pub fn monotonic_ns() -> u64 {
        Host::current().0.elapsed.get().as_nanos() as u64
    }

    pub fn random(length: u32) -> Vec<u8> {
        let draws = &Host::current().0.random_draws;
        let draw = |_| {
            let mut hasher = DefaultHasher::new();
            hasher.write_u64(draws.replace(draws.get() + 1));
            hasher.finish() as u8
        };
        (0..length).map(draw).collect()
    }
}

/// Where the host would leave a measurement out and warn, these fail the test.
pub mod metrics {
    use super::Host;

    pub fn add(name: &str, amount: f64) {
        assert!(amount >= 0.0, "the counter `{name}` cannot rise by {amount}");
        *Host::current().0.counters.borrow_mut().entry(checked(name, &[amount])).or_default() += amount;
    }

    pub fn set(name: &str, value: f64) {
        Host::current().0.gauges.borrow_mut().insert(checked(name, &[value]), value);
    }

    pub fn observe(name: &str, values: &[f64]) {
        Host::current().0.histograms.borrow_mut().entry(checked(name, values)).or_default().extend(values);
    }

    fn checked(name: &str, values: &[f64]) -> String {
        let is_plain = name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'));
        assert!(
            is_plain && name.len() <= 64 && name.starts_with(char::is_alphabetic),
            "`{name}` cannot name a metric: use up to 64 of `a-z`, `0-9` and `_`, and start with a letter"
        );
        assert!(values.iter().all(|value| value.is_finite()), "the metric `{name}` takes only finite values");
        name.to_owned()
    }
}

pub mod http {
    use std::time::Duration;

    use super::Host;
    pub use super::wit::http::{Header, Request, Response};
    use crate::{Error, http, wit::types};

    pub fn send(Request { method, url, headers, body, timeout_ms }: &Request) -> Result<Response, types::Error> {
        let request = http::Request {
            method: method.clone(),
            url: url.clone(),
            headers: headers.iter().map(|header| (header.name.clone(), header.value.clone())).collect(),
            body: body.clone(),
            timeout: timeout_ms.map(|millis| Duration::from_millis(millis.into())),
        };
        let world = Host::current().0;
        world.requests.borrow_mut().push(request.clone());
        let mut server = world.server.borrow_mut();
        let Some(answer) = server.as_mut() else {
            panic!("the plugin sends {method} {url}, which needs an answer from `Host::answer_http`")
        };
        let http::Response { status, headers, body } = answer(&request).map_err(Error::into_wit)?;
        let headers = headers.into_iter().map(|(name, value)| Header { name: name.to_lowercase(), value }).collect();
        Ok(Response { status, headers, body })
    }
}

pub mod folders {
    use std::collections::BTreeSet;

    use super::Host;

    const MISSING: &str = "it does not exist";

    pub fn read(path: &str) -> Result<Vec<u8>, String> {
        Host::current().0.files.borrow().get(path).cloned().ok_or_else(|| MISSING.to_owned())
    }

    pub fn list(path: &str) -> Result<Vec<String>, String> {
        let (host, folder) = (Host::current(), format!("{}/", path.trim_end_matches('/')));
        let name = |file: &String| Some(file.strip_prefix(&folder)?.split('/').next()?.to_owned());
        let names: BTreeSet<_> = host.0.files.borrow().keys().filter_map(name).collect();
        if names.is_empty() { Err(MISSING.to_owned()) } else { Ok(names.into_iter().collect()) }
    }
}

#[cfg_attr(test, expect(dead_code, reason = "this crate's unit tests have a model of their own"))]
pub mod state {
    use std::ops::{self, RangeBounds};

    use super::Host;
    pub use super::wit::state::{Bound, Entries};
    use crate::{
        Type,
        testing::{store::Store, table::Datum},
        wit::types::{Batch, Column},
    };

    pub fn get_entries(state: u32, keys: &[u32], sub_keys: &Column) -> Column {
        let store = Store::current();
        let (map, call_keys) = (&store.states.borrow()[state as usize], store.call_keys.borrow());
        let value = |(row, &key): (usize, &u32)| {
            let sub_key = Datum::read(map.sub_key?, sub_keys, row);
            map.get(&call_keys[key as usize], sub_key)
        };
        Datum::column(map.ty, keys.iter().enumerate().map(value))
    }

    pub fn scan_entries(state: u32, key: u32, start: &Bound, end: &Bound, limit: u32) -> Entries {
        let store = Store::current();
        let (map, key) = (&store.states.borrow()[state as usize], &store.call_keys.borrow()[key as usize]);
        let sub_key = map.sub_key.expect("only a map is scanned");
        let range = (bound(sub_key, start), bound(sub_key, end));
        let mut found = map.entries(key).filter(|&(sub_key, _)| range.contains(sub_key));
        let page: Vec<_> = found.by_ref().take(limit as usize).collect();
        Entries {
            rows: page.len() as u32,
            sub_keys: Datum::column(sub_key, page.iter().map(|&(sub_key, _)| Some(sub_key))),
            values: Datum::column(map.ty, page.iter().map(|&(_, value)| Some(value))),
            more: found.next().is_some(),
        }
    }

    pub fn lookup(index: u32, keys: &Batch) -> Column {
        let (host, store) = (Host::current(), Store::current());
        let (schema, stored) = (&store.lookups[index as usize], host.0.lookups.borrow());
        let ty = Type::named(&schema.type_);
        let value = |row| {
            let read = |(ty, column): (&String, _)| Datum::read(Type::named(ty), column, row);
            let key = schema.key.iter().zip(&keys.columns).map(read).collect();
            let (value, given) = stored.get(&(schema.state.clone(), key))?;
            assert!(*given == ty, "the plugin reads `{}` as {ty}, but the test stored {given}", schema.state);
            value[0].as_ref()
        };
        Datum::column(ty, (0..keys.rows as usize).map(value))
    }

    fn bound(ty: Type, bound: &Bound) -> ops::Bound<Datum> {
        let read = |column| Datum::read(ty, column, 0).expect("a bound is not null");
        match bound {
            Bound::Unbounded => ops::Bound::Unbounded,
            Bound::Included(sub_key) => ops::Bound::Included(read(sub_key)),
            Bound::Excluded(sub_key) => ops::Bound::Excluded(read(sub_key)),
        }
    }
}
