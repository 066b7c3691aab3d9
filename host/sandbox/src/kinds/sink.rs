//! A plugin's sink as an operator. A delivery is safe once it returns, so there is nothing to flush.

use arashi_model::{Call, Effects, Event, Fault, Operator};
use async_trait::async_trait;

use super::opened::{Interface, Opened};
use crate::{
    check,
    instance::{Fallible, Instance},
    wit::{lent, sink},
};

pub struct Functions {
    deliver: Fallible<(u32, lent::Batch<'static>, sink::DeliveryId), sink::Delivered>,
}

impl Interface for Functions {
    const NAME: &str = "sink";

    fn find(instance: &mut Instance) -> Result<Self, Fault> {
        Ok(Self { deliver: instance.function(Self::NAME, "deliver")? })
    }
}

pub type Sink = Opened<Functions>;

#[async_trait]
impl Operator for Sink {
    async fn call(&mut self, call: Call<'_>) -> Result<Effects, Fault> {
        let (tuples, id) = match call.event {
            Event::Deliver { tuples, series, first } => (tuples, sink::DeliveryId { series: series.to_owned(), first }),
            Event::Tick | Event::Finish => return Ok(Effects::consumed(1)),
            _ => return Err(Fault::fatal("a plugin's sink was given no delivery; this is a bug in Arashi")),
        };
        self.mend().await?;
        self.instance.begin_call(&call);
        let arguments = (tuples.input as u32, tuples.batch.into(), id);
        let delivered = self.instance.try_call(self.functions.deliver, arguments).await?;
        check::progress(call.items(), delivered.consumed, delivered.failures)
            .map_err(|violation| self.instance.blame(violation))
    }
}
