//! The `discard` sink, which takes everything and keeps nothing.

use arashi_model::{Call, Effects, Fault, Features, Operator, OperatorFactory, Task};
use async_trait::async_trait;

use crate::{Config, Connector};

pub fn configure(_: &mut Config<'_>) -> Option<Connector> {
    Some(Connector::sink(None, Features { discards: true, ..Features::default() }, Discard))
}

struct Discard;

#[async_trait]
impl OperatorFactory for Discard {
    async fn open(&self, _: &Task, _: Option<&[u8]>) -> Result<Box<dyn Operator>, Fault> {
        Ok(Box::new(Self))
    }
}

#[async_trait]
impl Operator for Discard {
    async fn call(&mut self, call: Call<'_>) -> Result<Effects, Fault> {
        Ok(Effects::consumed(call.items()))
    }
}
