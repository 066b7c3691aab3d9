//! The end of input: each bolt finishes in turn, once all that comes before it is quiet.

use arashi_model::{Body, Fault};

use super::{Coordinator, Pace};
use crate::{
    run::{Condition, FinishOrder},
    stored::Finish,
};

/// A held tuple that is let go, or sent again, is new input for bolts that have finished, and they
/// finish again. Attempts run out long before this does.
const MAX_PASSES: usize = 100;

impl Coordinator {
    /// Says whether it got to the end, which a drain keeps it from.
    pub(super) async fn finish(&mut self) -> Result<bool, Fault> {
        let run = self.run.clone();
        let is_bolt = |node: &usize| matches!(run.graph.nodes[*node].body, Body::Operator(_));
        let bolts: Vec<usize> = run.wiring.order.iter().copied().filter(is_bolt).collect();
        for _ in 0..MAX_PASSES {
            for (place, &node) in bolts.iter().enumerate() {
                self.finish_node(node).await?;
                if run.is_draining() {
                    return Ok(false);
                }
                self.note_new_input();
                for &earlier in &bolts[..=place] {
                    // What a loop's own finish sends round it is no reason to finish again.
                    let record = &mut self.nodes[earlier].now;
                    if record.finish == Finish::Begun || run.wiring.nodes[earlier].is_in_cycle {
                        record.finish = Finish::Done;
                    }
                }
            }
            self.commit_until_quiet(Pace::Prompt, |run| !run.any(Condition::Holding) || run.is_draining()).await?;
            self.note_new_input();
            if run.is_draining() || bolts.iter().all(|&node| self.nodes[node].now.finish == Finish::Done) {
                break;
            }
        }
        Ok(!run.is_draining())
    }

    async fn finish_node(&mut self, node: usize) -> Result<(), Fault> {
        if self.run.is_draining() {
            return Ok(());
        }
        self.note_new_input();
        let record = &mut self.nodes[node].now;
        if record.finish == Finish::Due {
            (record.finish, record.round) = (Finish::Begun, record.round + 1);
        }
        let order = FinishOrder { round: (record.finish == Finish::Begun).then_some(record.round) };
        self.run.order_finish(node, order);
        self.commit_until_quiet(Pace::Sparing, |_| true).await
    }

    /// A node that has had input since it began to finish is due to finish again.
    pub(super) fn note_new_input(&mut self) {
        self.run.take_touched().into_iter().for_each(|node| self.nodes[node].now.finish = Finish::Due);
    }
}
