//! Holding and anchoring: lines are gathered into bundles, and none is acked before its bundle is.

use std::{mem, num::NonZeroUsize};

use arashi_sdk::prelude::*;
use serde::Deserialize;

export! { "bundle" => Bundler }

#[derive(Deserialize)]
struct Config {
    /// The lines in a full bundle.
    size: NonZeroUsize,
}

#[derive(Tuple)]
struct Line {
    line: String,
}

#[derive(Tuple)]
struct Bundle {
    lines: Json<Vec<String>>,
}

/// Its lines are only in memory. That is safe because they are held: if the instance dies, they are replayed.
struct Bundler {
    size: usize,
    lines: Vec<String>,
    held: Vec<Held>,
    holder: Holder,
    bundles: Stream<Bundle>,
}

impl Bolt for Bundler {
    type Input<'a> = Line;

    fn new(setup: &mut Setup) -> Result<Self> {
        let Config { size } = setup.config()?;
        let (holder, bundles) = (setup.holder(), setup.stream("default"));
        Ok(Self { size: size.get(), lines: Vec::new(), held: Vec::new(), holder, bundles })
    }

    fn execute(&mut self, input: Line, _: &Context) -> Result {
        self.lines.push(input.line);
        self.held.push(self.holder.hold());
        if self.lines.len() == self.size {
            self.send();
        }
        Ok(())
    }

    /// A quiet stream's last lines go out before they time out.
    fn tick(&mut self, _: &Context) -> Result {
        self.send();
        Ok(())
    }

    fn finish(&mut self, _: &Context) -> Result {
        self.send();
        Ok(())
    }
}

impl Bundler {
    fn send(&mut self) {
        if !self.lines.is_empty() {
            self.bundles.emit_anchored(&self.held, Bundle { lines: Json(mem::take(&mut self.lines)) });
            self.held.drain(..).for_each(Held::ack);
        }
    }
}
