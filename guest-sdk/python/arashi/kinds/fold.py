"""Trident's two short ways to write an aggregator, where the accumulator is the result."""

from abc import abstractmethod
from typing import Any, Generic, TypeVar

from .. import wire
from .aggregator import EMPTY, FoldDriver
from .base import Export

Input = TypeVar("Input")
Value = TypeVar("Value")


class Combiner(Export, Generic[Input, Value]):
    """Turns each tuple into a value, and combines the values in any grouping. It runs before the shuffle."""

    @abstractmethod
    def init(self, input: Input, /) -> Value:
        """The value of one tuple."""

    @abstractmethod
    def combine(self, left: Value, right: Value, /) -> Value:
        """The value of two groups together. It must be associative and commutative."""

    @abstractmethod
    def zero(self) -> Value:
        """The value of a group with no tuples. It is never combined, so it need not be an identity."""


class Reducer(Export, Generic[Input, Value]):
    """Folds a group's tuples into a value, one at a time and in order."""

    @abstractmethod
    def init(self) -> Value:
        """The value before any tuple."""

    @abstractmethod
    def reduce(self, value: Value, input: Input, /) -> Value:
        """The value after one more tuple."""


class CombinerDriver(FoldDriver):
    BASE = Combiner

    def declare(self, description: wire.Description) -> None:
        super().declare(description)
        self.setup._require("combines")
        self.results = self.setup.stream(self.hints[1])

    def add_one(self, accumulator: Any, input: Any) -> Any:
        value = self.export.init(input)
        return value if accumulator is EMPTY else self.export.combine(accumulator, value)

    def merge_one(self, accumulator: Any, other: Any) -> Any:
        return self.export.combine(accumulator, other)

    def complete(self, accumulator: Any) -> None:
        self.results.emit(self.export.zero() if accumulator is EMPTY else accumulator)


class ReducerDriver(FoldDriver):
    BASE = Reducer

    def declare(self, description: wire.Description) -> None:
        super().declare(description)
        self.results = self.setup.stream(self.hints[1])

    def add_one(self, accumulator: Any, input: Any) -> Any:
        return self.export.reduce(self.export.init() if accumulator is EMPTY else accumulator, input)

    def complete(self, accumulator: Any) -> None:
        self.results.emit(self.export.init() if accumulator is EMPTY else accumulator)
