"""The exports of ../words that Storm's first examples need, in Python."""

import random
import re
from dataclasses import dataclass
from typing import Literal

from arashi import Bolt, Context, Key, Next, Poll, Setup, Spout, export

NAMES = ["nathan", "mike", "jackson", "golda", "bertels"]
WORD = re.compile(r"[^ \t\n\f\r]+")


@dataclass
class Line:
    line: str


@dataclass
class Word:
    word: Key[str]


@dataclass
class Counted:
    word: str
    count: int


@export("split")
class Split(Bolt[Line]):
    """Emits each word of a text, split at ASCII whitespace."""

    def __init__(self, setup: Setup) -> None:
        self.words = setup.stream(Word)

    def execute(self, input: Line, cx: Context) -> None:
        # `split` is quicker, but knows other whitespace too. A printable line has only the plain space.
        for word in input.line.split() if input.line.isprintable() else WORD.findall(input.line):
            self.words.emit(word)


@dataclass
class CountConfig:
    emit: Literal["running", "totals"] = "running"
    """The count so far for every tuple, or each word's count once, when the input ends."""


@export("count")
class Count(Bolt[Word]):
    """Counts each word in state."""

    def __init__(self, setup: Setup) -> None:
        self.is_running = setup.config(CountConfig).emit == "running"
        if self.is_running:
            setup.skip("finish_key")
        self.count = setup.value("count", int)
        self.counts = setup.stream(Counted)

    def execute(self, input: Word, cx: Context) -> None:
        count = self.count.get(0) + 1
        self.count.set(count)
        if self.is_running:
            self.counts.emit(input.word, count)

    def finish_key(self, cx: Context) -> None:
        self.counts.emit(cx.key(str), self.count.get(0))


@dataclass
class RandomWordsConfig:
    count: int | None = None
    """How many words each task emits. With none, it never ends."""


@export("random-words")
class RandomWords(Spout[int]):
    """Emits names at random. Its position is how many it has emitted."""

    def __init__(self, setup: Setup) -> None:
        self.count = setup.config(RandomWordsConfig).count
        self.words = setup.stream(Word)

    def next(self, poll: Poll[int]) -> Next:
        rows = poll.max_rows if self.count is None else max(min(poll.max_rows, self.count - poll.position), 0)
        for word in random.choices(NAMES, k=rows):
            self.words.emit(word)
        poll.position += rows
        return Next.NOW if self.count is None or poll.position < self.count else Next.NEVER
