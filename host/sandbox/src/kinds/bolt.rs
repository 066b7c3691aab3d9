//! A plugin's bolt as an operator.

use arashi_model::{Batch, Call, Effects, Event, Fault, Field, Keys, Operator, Type, key};
use async_trait::async_trait;

use super::opened::{Interface, Opened};
use crate::{
    check::{self, Asked, Outlets},
    instance::{Fallible, Instance},
    wit::{bolt, lent},
};

pub struct Functions {
    execute: Fallible<(lent::Call<'static>,), bolt::Effects>,
}

impl Interface for Functions {
    const NAME: &str = "bolt";

    fn find(instance: &mut Instance) -> Result<Self, Fault> {
        Ok(Self { execute: instance.function(Self::NAME, "execute")? })
    }
}

pub type Bolt = Opened<Functions>;

impl Bolt {
    /// The keys as fields, unless their canonical bytes already are that.
    fn decode(&self, keys: &Keys) -> Option<Batch> {
        match self.task.key[..] {
            [Field { ty: Type::Text, nullable: false, .. }] => None,
            _ => Some(key::decode(&keys.distinct, &self.task.key.iter().map(|field| field.ty).collect::<Vec<_>>())),
        }
    }

    fn lend_keys<'a>(&self, keys: &'a Keys, decoded: Option<&'a Batch>) -> lent::Keys<'a> {
        let as_text = || lent::Batch { rows: keys.distinct.len() as u32, columns: vec![(&keys.distinct).into()] };
        // An operator that wraps the bolt keeps its own states after the bolt's, so the zip leaves them out.
        let values =
            self.export.description.states.iter().zip(&keys.values).map(|(state, values)| match state.sub_key {
                Some(_) => lent::Column::default(),
                None => values.into(),
            });
        lent::Keys {
            distinct: decoded.map_or_else(as_text, Into::into),
            indices: &keys.indices,
            values: values.collect(),
        }
    }
}

#[async_trait]
impl Operator for Bolt {
    async fn call(&mut self, call: Call<'_>) -> Result<Effects, Fault> {
        self.mend().await?;
        let description = &self.export.description;
        let has_keys = !description.states.is_empty() || description.features.timers || description.features.windows;
        let keys = call.keyed.filter(|_| has_keys).map(|keyed| keyed.keys);
        let decoded = keys.and_then(|keys| self.decode(keys));
        let lent = lent::Call {
            event: lend_event(call.event)?,
            keys: keys.map(|keys| self.lend_keys(keys, decoded.as_ref())),
            now: call.now,
            watermark: call.watermark,
            epoch: call.epoch,
            output_budget: call.output_budget.try_into().unwrap_or(u32::MAX),
        };
        self.instance.begin_call(&call);
        let effects = self.instance.try_call(self.functions.execute, (lent,)).await?;
        let asked = Asked {
            description: &self.export.description,
            outlets: Outlets { streams: &self.export.description.streams, subscribers: &self.task.subscribers },
            event: call.event,
            items: call.items(),
            keys,
        };
        check::effects(&asked, effects).map_err(|violation| self.instance.blame(violation))
    }
}

fn lend_event(event: Event<'_>) -> Result<lent::Event<'_>, Fault> {
    Ok(match event {
        Event::Tuples(tuples) => lent::Event::Tuples(lent::Tuples {
            input: tuples.input as u32,
            batch: tuples.batch.into(),
            times: tuples.times,
            first_id: tuples.first_id,
        }),
        Event::Windows(windows) => lent::Event::Windows(lent::Windows {
            windows: (windows.windows.iter())
                .map(|window| bolt::Window { start: window.start, end: window.end, rows: window.rows as u32 })
                .collect(),
            batch: windows.batch.into(),
            inputs: windows.inputs,
            times: windows.times,
        }),
        Event::Timers(timers) => lent::Event::Timers(timers.iter().map(|&timer| timer.into()).collect()),
        Event::TickKeys => lent::Event::TickKeys,
        Event::Tick => lent::Event::Tick,
        Event::FinishKeys => lent::Event::FinishKeys,
        Event::Finish => lent::Event::Finish,
        Event::Epochs(_) | Event::Deliver { .. } => {
            return Err(Fault::fatal(
                "a plugin's bolt was given an event that it cannot take; this is a bug in Arashi",
            ));
        }
    })
}
