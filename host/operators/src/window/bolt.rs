//! A plugin's bolt that takes whole windows. It sees none of the window's own states and timers.

use arashi_model::{
    Call, Effects, Event, Fault, FaultKind, Keyed, Keys, Operator, Task, TaskInput, TimeDomain, Timer, Window, Windows,
    key,
    step::{Measure, Plugin},
};

use super::content::{Ready, ReadyWindow, Unpacked};
use crate::{
    blame::Blame,
    plugin::{Embedded, Export},
};

pub struct WindowBolt {
    pub plugin: Embedded,
    bolt: Box<dyn Operator>,
    states: usize,
    measure: Measure,
    /// What is stored with a tuple of each input: a hash of the input's name, and below that its place.
    pub labels: Vec<i64>,
}

impl WindowBolt {
    pub async fn open(bolt: &Plugin<Export>, measure: Measure, task: &Task) -> Result<Self, Fault> {
        let plugin = Embedded::new(bolt, &task.inputs[0].fields, task);
        let label = |(place, input): (u32, &TaskInput)| {
            let name = key::hash(format!("{}/{}", input.component, input.stream).as_bytes());
            (name << 32) as i64 | i64::from(place)
        };
        let labels = (0..).zip(&task.inputs).map(label).collect();
        Ok(Self { bolt: plugin.open_bolt().await?, plugin, states: bolt.description.states.len(), measure, labels })
    }

    /// The inputs may have changed since a tuple was stored. One that is gone is taken to have been renamed.
    fn input_of(&self, label: i64) -> u32 {
        let place = (label as u32 as usize).min(self.labels.len() - 1);
        let has_name = |input: &usize| self.labels[*input] >> 32 == label >> 32;
        [place].into_iter().chain(0..self.labels.len()).find(has_name).unwrap_or(place) as u32
    }

    pub async fn reopen(&mut self) -> Result<(), Fault> {
        self.bolt = self.plugin.open_bolt().await?;
        Ok(())
    }

    pub async fn emit(&mut self, ready: &Ready, keyed: Keyed<'_>, call: Call<'_>) -> Result<Effects, Fault> {
        let Unpacked { batch, inputs, times, spans } = Unpacked::new(ready, self.plugin.reads(), self.measure);
        let inputs = Vec::from_iter(inputs.into_iter().map(|label| self.input_of(label)));
        let windows: Vec<_> = (ready.windows.iter().zip(spans))
            .map(|(ReadyWindow { bounds, .. }, span)| Window { start: bounds.start, end: bounds.end, rows: span.len() })
            .collect();
        let event = Event::Windows(Windows { windows: &windows, batch: &batch, inputs: &inputs, times: &times });
        let keys = ready.windows.iter().map(|window| window.key).collect();
        match self.call(Call { event, ..call }, keyed, keys).await {
            // The window's state has to move on, which it would not if the engine gave up on the timer.
            Err(fault) if windows.len() == 1 && Blame::of_timers(&call).settles(&fault) => {
                if fault.kind == FaultKind::Crashed {
                    self.reopen().await?;
                }
                Ok(Effects { failures: vec![(0, Fault::invalid(fault.message))], ..Effects::consumed(1) })
            }
            effects => effects,
        }
    }

    pub async fn on_timers(&mut self, timers: &[Timer], call: Call<'_>) -> Result<Effects, Fault> {
        // The end of input brings timers forward to flush windows. One that sets the next would never let it end.
        let is_due = |timer: &&Timer| timer.domain == TimeDomain::Event || timer.at <= call.now;
        match timers.iter().take_while(is_due).count() {
            0 => Ok(Effects::consumed(timers.len())),
            due => self.pass_on(Call { event: Event::Timers(&timers[..due]), ..call }).await,
        }
    }

    pub async fn pass_on(&mut self, call: Call<'_>) -> Result<Effects, Fault> {
        match call.keyed {
            Some(keyed) => self.call(call, keyed, keyed.keys.indices[..call.items()].to_vec()).await,
            None => self.bolt.call(call).await,
        }
    }

    async fn call(&mut self, call: Call<'_>, keyed: Keyed<'_>, indices: Vec<u32>) -> Result<Effects, Fault> {
        let values = keyed.keys.values[..self.states].to_vec();
        let keys = Keys { distinct: keyed.keys.distinct.clone(), indices, values };
        self.bolt.call(Call { keyed: Some(Keyed { keys: &keys, state: keyed.state }), ..call }).await
    }
}
