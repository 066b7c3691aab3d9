"""Aggregators in their general form, and the storing of accumulators."""

import pickle
from abc import abstractmethod
from collections.abc import Callable, Iterable
from itertools import starmap
from typing import Any, Generic, TypeVar

from .. import wire
from ..data.columns import pack, unpack
from ..data.schema import rows_of
from ..errors import Fatal
from .base import Driver, Export

Input = TypeVar("Input")
Accumulator = TypeVar("Accumulator")

# Stored accumulators must stay readable when Python's default moves on.
PICKLE_PROTOCOL = 5
EMPTY = object()


class Aggregator(Export, Generic[Input, Accumulator]):
    """Folds each group of tuples into an accumulator, and then into result tuples, on the one stream it declares.

    An accumulator is stored with `pickle`, so a class in it must keep its module and its name.
    """

    many_rows: bool = False
    """Set it if `complete` may emit more than one tuple."""

    @abstractmethod
    def init(self) -> Accumulator:
        """The accumulator of a group with no tuples."""

    @abstractmethod
    def add(self, accumulator: Accumulator, input: Input, /) -> Accumulator:
        """Adds a tuple. It may change the accumulator and return that."""

    def merge(self, accumulator: Accumulator, other: Accumulator, /) -> Accumulator:
        """Adds all that another accumulator has seen. An aggregator that has it runs before the shuffle."""
        raise Fatal("the aggregator has no `merge`")

    @abstractmethod
    def complete(self, accumulator: Accumulator, /) -> None:
        """Emits the group's result."""


class FoldDriver(Driver):
    """What the three kinds of aggregator have. A group that has seen nothing has the accumulator `EMPTY`."""

    KIND = "aggregator"

    def add_one(self, accumulator: Any, input: Any) -> Any:
        raise NotImplementedError

    def merge_one(self, accumulator: Any, other: Any) -> Any:
        raise Fatal("the aggregator cannot merge")

    def complete(self, accumulator: Any) -> None:
        raise NotImplementedError

    def add(self, accumulators: wire.Column, groups: list[int], tuples: wire.Batch) -> wire.Column:
        reader = self.readers[0]
        return self._fold(accumulators, groups, starmap(reader.build, rows_of(reader.fields, tuples)), self.add_one)

    def merge(self, accumulators: wire.Column, groups: list[int], others: wire.Column) -> wire.Column:
        def merge(accumulator: Any, other: Any) -> Any:
            if accumulator is EMPTY or other is EMPTY:
                return other if accumulator is EMPTY else accumulator
            return self.merge_one(accumulator, other)

        return self._fold(accumulators, groups, map(_decode, unpack("bytes", others)), merge)

    def result(self, accumulators: wire.Column) -> wire.Results:
        try:
            for group, stored in enumerate(unpack("bytes", accumulators)):
                self.transactions.cursor.item = group
                self.complete(_decode(stored))
        finally:
            output = self.setup._outlets[0].take()
        return wire.Results(output.tuples, output.parents)

    def _fold(
        self, before: wire.Column, groups: list[int], values: Iterable[Any], fold: Callable[[Any, Any], Any]
    ) -> wire.Column:
        """Decodes only the accumulators that are touched."""
        stored = list(unpack("bytes", before))
        touched = {group: _decode(stored[group]) for group in dict.fromkeys(groups)}
        try:
            for group, value in zip(groups, values, strict=True):
                touched[group] = fold(touched[group], value)
        finally:
            self.setup._check_quiet("`add` or `merge`")
        for group, accumulator in touched.items():
            stored[group] = _encode(accumulator)
        return pack("bytes", stored, nullable=True)


class AggregatorDriver(FoldDriver):
    BASE = Aggregator

    def declare(self, description: wire.Description) -> None:
        super().declare(description)
        if self.has("merge"):
            self.setup._require("combines")
        if self.export.many_rows:
            self.setup._require("many-rows")

    def add_one(self, accumulator: Any, input: Any) -> Any:
        return self._returned("add", self.export.add(self._or_new(accumulator), input))

    def merge_one(self, accumulator: Any, other: Any) -> Any:
        return self._returned("merge", self.export.merge(accumulator, other))

    def complete(self, accumulator: Any) -> None:
        self.export.complete(self._or_new(accumulator))

    def _or_new(self, accumulator: Any) -> Any:
        return self.export.init() if accumulator is EMPTY else accumulator

    def _returned(self, method: str, accumulator: Any) -> Any:
        if accumulator is None and self.export.init() is not None:
            raise Fatal(f"an aggregator's `{method}` must return the accumulator")
        return accumulator


def _encode(accumulator: object) -> bytes | None:
    try:
        return None if accumulator is EMPTY else pickle.dumps(accumulator, PICKLE_PROTOCOL)
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        raise Fatal(f"an accumulator cannot be stored: {error}") from None


def _decode(stored: bytes | None) -> Any:
    try:
        return EMPTY if stored is None else pickle.loads(stored)
    except MemoryError:
        raise
    except Exception as error:
        raise Fatal(
            f"a stored accumulator cannot be read ({error}); if its type has changed, give the state a new name"
        ) from None
