//! Windows, kept in keyed state.
//!
//! A tuple is stored once, in a *pane*: a stretch of time, or of positions, that no window's edge
//! cuts. A pane holds an accumulator where the aggregator allows, and otherwise its tuples. Each key
//! has one value, with its progress and newest panes, and one timer, for the next thing that it has
//! to do. Every window is emitted from that timer.

mod add;
mod bolt;
mod close;
mod content;
mod fire;
mod page;
mod progress;
mod recorder;
mod session;
mod shelf;
mod sliding;
mod stored;

use arashi_model::{
    Call, Effects, Event, Fault, Keyed, Operator, Task, Timer,
    step::{WindowContent, WindowSpec},
};
use async_trait::async_trait;

use self::content::Content;
use crate::plugin::Export;

pub struct Windowing {
    spec: WindowSpec,
    content: Content,
    /// Where its own states start, after those of a bolt.
    first_state: usize,
    late_stream: usize,
    /// How many windows of one key a call may close. It doubles while calls go well.
    windows_per_key: usize,
}

impl Windowing {
    pub async fn open(spec: WindowSpec, content: WindowContent<Export>, task: &Task) -> Result<Self, Fault> {
        let (first_state, late_stream) = match &content {
            WindowContent::Bolt(bolt) => (bolt.description.states.len(), bolt.description.streams.len()),
            WindowContent::Aggregate(_) | WindowContent::Join(_) => (0, 1),
        };
        let content = Content::open(spec, content, task).await?;
        Ok(Self { spec, content, first_state, late_stream, windows_per_key: 1 })
    }

    /// A call may mix a bolt's timers with the windows'. It consumes the first run of one sort.
    async fn on_timers(&mut self, timers: &[Timer], keyed: Keyed<'_>, call: Call<'_>) -> Result<Effects, Fault> {
        let is_own = recorder::is_window_timer(&timers[0]);
        let timers = &timers[..timers.iter().take_while(|timer| recorder::is_window_timer(timer) == is_own).count()];
        match &mut self.content {
            Content::Bolt(bolt) if !is_own => bolt.on_timers(timers, call).await,
            _ => self.fire(timers, keyed, call).await,
        }
    }
}

#[async_trait]
impl Operator for Windowing {
    async fn call(&mut self, call: Call<'_>) -> Result<Effects, Fault> {
        match (call.event, call.keyed, &mut self.content) {
            (Event::Tuples(tuples), Some(keyed), _) => self.add(tuples, keyed, call).await,
            (Event::Timers(timers), Some(keyed), _) => self.on_timers(timers, keyed, call).await,
            (_, _, Content::Bolt(bolt)) => bolt.pass_on(call).await,
            _ => Ok(Effects::consumed(call.items())),
        }
    }
}
