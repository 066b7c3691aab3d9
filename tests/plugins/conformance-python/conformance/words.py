"""Bolts of lines and words."""

import re
from dataclasses import dataclass
from typing import Literal

from arashi import Bolt, Context, Key, Setup, export

WORD = re.compile(r"[^ \t\n\f\r]+")


@dataclass
class Line:
    line: str


@dataclass
class Word:
    word: str


@dataclass
class KeyWord:
    word: Key[str]


@export("identity")
class Identity(Bolt[Line]):
    def __init__(self, setup: Setup) -> None:
        self.lines = setup.stream(Line)

    def execute(self, input: Line, cx: Context) -> None:
        self.lines.emit(input)


@export("split")
class Split(Bolt[Line]):
    def __init__(self, setup: Setup) -> None:
        self.words = setup.stream(Word)

    def execute(self, input: Line, cx: Context) -> None:
        # Only in a printable line is `split` sure to find nothing but ASCII spaces.
        for word in input.line.split() if input.line.isprintable() else WORD.findall(input.line):
            self.words.emit(word)


@dataclass
class CountConfig:
    emit: Literal["running", "totals"] = "running"


@dataclass
class Counted:
    word: str
    count: int


@export("count")
class Count(Bolt[KeyWord]):
    def __init__(self, setup: Setup) -> None:
        self.is_running = setup.config(CountConfig).emit == "running"
        if self.is_running:
            setup.skip("finish_key")
        self.count = setup.value("count", int)
        self.counts = setup.stream(Counted)

    def execute(self, input: KeyWord, cx: Context) -> None:
        count = self.count.get(0) + 1
        self.count.set(count)
        if self.is_running:
            self.counts.emit(input.word, count)

    def finish_key(self, cx: Context) -> None:
        self.counts.emit(cx.key(str), self.count.get(0))


@dataclass
class LookConfig:
    state: str


@dataclass
class Found:
    word: str
    count: int | None


@export("look")
class Look(Bolt[Word]):
    def __init__(self, setup: Setup) -> None:
        self.counts = setup.lookup(setup.config(LookConfig).state, str, int)
        self.found = setup.stream(Found)

    def execute(self, input: Word, cx: Context) -> None:
        self.found.emit(input.word, self.counts.get(input.word))


@dataclass
class Ticked:
    word: str | None
    count: int


@export("ticker")
class Ticker(Bolt[KeyWord]):
    def __init__(self, setup: Setup) -> None:
        self.count = setup.value("count", int)
        self.out = setup.stream(Ticked)
        self.finishes = 0

    def execute(self, input: KeyWord, cx: Context) -> None:
        self.count.set(self.count.get(0) + 1)

    def tick_key(self, cx: Context) -> None:
        self.out.emit(cx.key(str), self.count.take() or 0)

    def tick(self, cx: Context) -> None:
        self.out.emit(None, -1)

    def finish(self, cx: Context) -> None:
        self.out.emit(None, self.finishes)
        self.finishes += 1
        if self.finishes < 3:
            cx.call_again()
