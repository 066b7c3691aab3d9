use arashi_sdk::prelude::*;

use crate::Word;

#[derive(Tuple)]
struct Tagged<'a> {
    word: &'a str,
    component: &'a str,
    task: i64,
}

/// Says which task each word reached, which shows what a grouping does.
pub struct Tag {
    tagged: Stream<Tagged<'static>>,
}

impl Bolt for Tag {
    type Input<'a> = Word<'a>;

    fn new(setup: &mut Setup) -> Result<Self> {
        Ok(Self { tagged: setup.stream("default") })
    }

    fn execute(&mut self, input: Word, cx: &Context) -> Result {
        let task = cx.task();
        self.tagged.emit(Tagged { word: input.word, component: &task.component, task: task.index as i64 });
        Ok(())
    }
}
