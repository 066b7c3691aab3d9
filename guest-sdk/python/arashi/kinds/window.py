"""Bolts that take one window at a time."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from typing import Any, Generic, TypeVar

from .. import wire
from ..context import Context
from ..data.schema import rows_of
from ..errors import Fatal
from ..task import Task
from ..times import from_micros, nearest_datetime
from .base import Export
from .bolt import KeyedDriver

Input = TypeVar("Input")


@dataclass(frozen=True)
class Window(Generic[Input]):
    """The contents of one window of one key."""

    tuples: list[Input]
    bounds: tuple[int, int]
    """For a window of count, its positions among the key's tuples. For one of time, its microseconds."""
    _times: list[int]
    _inputs: list[int]
    _task: Task

    @property
    def start(self) -> datetime:
        """When a window of time starts."""
        return nearest_datetime(self.bounds[0])

    @property
    def end(self) -> datetime:
        """When a window of time ends. That moment is not in it."""
        return nearest_datetime(self.bounds[1])

    def time(self, index: int) -> datetime | None:
        """The event time of the tuple at `index`, if its stream has one."""
        return from_micros(self._times[index]) if self._times else None

    def input(self, index: int) -> wire.Subscription:
        """The stream that the tuple at `index` came on."""
        return self._task.inputs[self._inputs[index]]


class WindowBolt(Export, Generic[Input]):
    """A bolt that gets whole windows. The topology's `window:` says how each key's tuples are cut into them."""

    @abstractmethod
    def execute(self, window: Window[Input], cx: Context, /) -> None:
        """Handles one window of one key. If it raises, what it emitted or wrote is undone."""


class WindowDriver(KeyedDriver):
    BASE = WindowBolt

    def declare(self, description: wire.Description) -> None:
        super().declare(description)
        if description.features:
            raise Fatal("a `WindowBolt` cannot hold tuples or set timers")
        self.setup._require("windows")

    def handle(self, call: wire.Call, cx: Context, effects: wire.Effects) -> None:
        if call.windows is not None:
            self.transactions.each_item(effects, self._cut(call.windows), self._window, self.export.execute, cx)
        elif call.event in ("tick", "finish"):
            effects.consumed = 1
        else:
            raise Fatal("it takes only windows, so it needs a `window:`")

    def _cut(self, windows: wire.Windows) -> Iterator[tuple[Any, ...]]:
        rows, span = iter(rows_of(self.readers[0].fields, windows.batch)), slice(0, 0)
        for window in windows.windows:
            span = slice(span.stop, span.stop + window.rows)
            yield window, list(islice(rows, window.rows)), windows.times[span], windows.inputs[span]

    def _window(self, window: wire.Window, rows: list[Any], times: list[int], inputs: list[int]) -> Window[Any]:
        tuples = [self.readers[input].build(*cells) for input, cells in zip(inputs, rows, strict=True)]
        return Window(tuples, (window.start, window.end), times, inputs, self.task)
