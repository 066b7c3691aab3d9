"""Two bolts that count words."""

from dataclasses import dataclass

from arashi import Bolt, Context, Key, Setup, export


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


@dataclass
class SplitConfig:
    min_length: int = 1


@export("split")
class Split(Bolt[Line]):
    """Emits each word of a line, in lower case."""

    def __init__(self, setup: Setup) -> None:
        self.config = setup.config(SplitConfig)
        self.words = setup.stream(Word)

    def execute(self, input: Line, cx: Context) -> None:
        for word in input.line.lower().split():
            if len(word) >= self.config.min_length:
                self.words.emit(word)


@export("count")
class Count(Bolt[Word]):
    """Emits how often each word has been seen. State belongs to the tuple's `Key`, and outlives a restart."""

    def __init__(self, setup: Setup) -> None:
        self.total = setup.value("total", int)
        self.counts = setup.stream(Counted)

    def execute(self, input: Word, cx: Context) -> None:
        total = self.total.get(0) + 1
        self.total.set(total)
        self.counts.emit(input.word, total)
