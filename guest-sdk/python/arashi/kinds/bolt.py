"""Bolts that take one tuple at a time."""

from abc import abstractmethod
from functools import partial
from itertools import repeat
from typing import Generic, TypeVar

from .. import wire
from ..context import Context
from ..data.inputs import Batch, Row
from ..data.schema import rows_of, schema_of
from ..errors import Fatal
from ..timers import Timer
from ..times import Micros
from .base import Driver, Export

Input = TypeVar("Input")


class Bolt(Export, Generic[Input]):
    """A step that turns tuples into tuples. In a pipeline it serves as a function or a filter.

    When a method raises, what it emitted, wrote to state, set, held or acked is undone.
    """

    @abstractmethod
    def execute(self, input: Input, cx: Context, /) -> None:
        """Handles a tuple. It is acked when this returns, unless it was held."""

    def before_batch(self, batch: Batch[Input], cx: Context, /) -> None:
        """Sees a whole batch first, for work that is cheaper in bulk. `cx.row` then says which tuple is which.

        It cannot emit or use state. A call that has emitted enough stops early, and the rest of its tuples come
        again in another batch.
        """

    def timer(self, timer: Timer, cx: Context, /) -> None:
        """Handles a timer that is due, with its key's state."""
        raise Fatal("the plugin sets timers, but has no `timer` method")

    def tick_key(self, cx: Context, /) -> None:
        """Called for each key that has state, before `tick`."""

    def tick(self, cx: Context, /) -> None:
        """Called as often as the component's `tick:` says."""

    def finish_key(self, cx: Context, /) -> None:
        """Called for each key that has state, before `finish`."""

    def finish(self, cx: Context, /) -> None:
        """Called when the input is over."""


METHODS = {"tick-keys": "tick_key", "tick": "tick", "finish-keys": "finish_key", "finish": "finish"}


class KeyedDriver(Driver):
    """What both kinds of bolt have."""

    KIND = "bolt"

    def declare(self, description: wire.Description) -> None:
        super().declare(description)
        if self.hints[0] is not Row:
            description.key = schema_of(self.hints[0]).key or None

    def execute(self, call: wire.Call) -> wire.Effects:
        cx = Context(self.task, call, self.transactions.cursor)
        effects = self.transactions.run(call, partial(self.handle, call, cx))
        effects.again = cx._wants_another_call and not effects.failures
        return effects

    def handle(self, call: wire.Call, cx: Context, effects: wire.Effects) -> None:
        raise NotImplementedError


class BoltDriver(KeyedDriver):
    BASE = Bolt

    def declare(self, description: wire.Description) -> None:
        super().declare(description)
        for feature in ("tick-keys", "finish-keys"):
            if self.has(METHODS[feature]):
                self.setup._require(feature)

    def handle(self, call: wire.Call, cx: Context, effects: wire.Effects) -> None:
        bolt, each_item = self.export, self.transactions.each_item
        if call.tuples is not None:
            reader, batch = self.readers[call.tuples.input], call.tuples.batch
            if self.has("before_batch"):
                bolt.before_batch(Batch(reader, batch), cx)
                self.setup._check_quiet("`before_batch`")
            each_item(effects, rows_of(reader.fields, batch), reader.build, bolt.execute, cx)
        elif call.timers is not None:
            timers = ((wire.Clock(it.clock.value), Micros(it.at), it.tag) for it in call.timers)
            each_item(effects, timers, Timer, bolt.timer, cx)
        elif call.windows is not None:
            raise Fatal("it was given windows, but is not a `WindowBolt`")
        else:
            method = getattr(bolt, METHODS[call.event])
            items = 1 if call.keys is None else len(call.keys.indices)
            each_item(effects, repeat((), items), tuple, lambda _, cx: method(cx), cx)
