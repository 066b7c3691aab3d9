"""Sinks, where tuples leave for another system."""

import sys
from abc import abstractmethod
from dataclasses import dataclass
from typing import Generic, TypeVar

from .. import wire
from ..data.schema import rows_of
from ..task import Task
from .base import Driver, Export

Input = TypeVar("Input")


@dataclass(slots=True)
class Delivery:
    """Identifies a tuple. Under `exactly-once`, one that is delivered again has the same series and number."""

    series: str
    number: int
    task: Task
    _input: int

    @property
    def input(self) -> wire.Subscription:
        """The stream that the tuple came on."""
        return self.task.inputs[self._input]


class Sink(Export, Generic[Input]):
    """The end of a stream. Under `exactly-once` it gets tuples only after their commit."""

    @abstractmethod
    def write(self, input: Input, delivery: Delivery, /) -> None:
        """Sends a tuple, or keeps it for `flush`."""

    def flush(self) -> None:
        """Called after each batch. It returns once all that was written is safe on the other side.

        After an error the whole batch is written again, so drop what was kept of it.
        """


class SinkDriver(Driver):
    KIND = "sink"
    BASE = Sink

    def deliver(self, input: int, tuples: wire.Batch, id: wire.DeliveryId) -> wire.Effects:
        reader, cursor, effects = self.readers[input], self.transactions.cursor, wire.Effects()

        def write(value: object, _: None) -> None:
            self.export.write(value, Delivery(id.series, id.first + cursor.item, self.task, input))

        cursor.budget = sys.maxsize
        self.transactions.each_item(effects, rows_of(reader.fields, tuples), reader.build, write, None)
        self.export.flush()
        return effects
