"""One aggregator of each kind."""

from dataclasses import dataclass

from arashi import Aggregator, Combiner, Reducer, Setup, export

from .streams import Number
from .words import Word


@export("total")
class Total(Combiner[Number, int]):
    def init(self, input: Number) -> int:
        return input.n

    def combine(self, left: int, right: int) -> int:
        return left + right

    def zero(self) -> int:
        return 0


@export("joined")
class Joined(Reducer[Word, str]):
    def init(self) -> str:
        return ""

    def reduce(self, value: str, input: Word) -> str:
        return value + input.word


@dataclass
class Config:
    keep: int


@dataclass
class Ranked:
    rank: int
    n: int


@export("largest")
class Largest(Aggregator[Number, list[int]]):
    many_rows = True

    def __init__(self, setup: Setup) -> None:
        self.keep = setup.config(Config).keep
        self.ranked = setup.stream(Ranked)

    def init(self) -> list[int]:
        return []

    def add(self, largest: list[int], input: Number) -> list[int]:
        return self.merge(largest, [input.n])

    def merge(self, largest: list[int], other: list[int]) -> list[int]:
        return sorted(largest + other, reverse=True)[: self.keep]

    def complete(self, largest: list[int]) -> None:
        for rank, n in enumerate(largest, start=1):
            self.ranked.emit(rank, n)
