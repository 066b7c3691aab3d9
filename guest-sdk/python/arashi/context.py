"""What a bolt can learn about the item that it is handling."""

from __future__ import annotations

from datetime import datetime
from typing import TYPE_CHECKING, Any, TypeVar

from . import wire
from .data.schema import Schema, rows_of, schema_of
from .errors import Misuse
from .task import Task
from .times import Micros, from_micros, nearest_datetime
from .transaction import NONE, Cursor

if TYPE_CHECKING:
    from typing_extensions import TypeForm

K = TypeVar("K")


class Context:
    """The circumstances of the tuple, window, timer or tick that a bolt is handling."""

    def __init__(self, task: Task, call: wire.Call, cursor: Cursor) -> None:
        self.task = task
        self._call, self._cursor = call, cursor
        self._keys: list[tuple[Any, ...]] = []
        self._key_schema: Schema | None = None
        self._wants_another_call = False

    @property
    def input(self) -> wire.Subscription:
        """The stream that the tuple came on."""
        if self._call.tuples is None or not self.task.inputs:
            raise Misuse("only a tuple that comes on a stream has an input")
        return self.task.inputs[self._call.tuples.input]

    @property
    def row(self) -> int:
        """The tuple's row in the batch that `before_batch` last got."""
        return self._cursor.item

    def key(self, of: TypeForm[K]) -> K:
        """The current key, as the type of its one field, or as a class that has its fields in order."""
        if self._call.keys is None or self._cursor.item == NONE:
            raise Misuse("the plugin asks for its key where it has none, or has no state, timers or windows")
        schema = schema_of(of)
        if schema is not self._key_schema:
            schema.check_reads(self.task.key)
            self._key_schema, self._keys = schema, self._keys or list(rows_of(self.task.key, self._call.keys.distinct))
        key: K = schema.build(*self._keys[self._cursor.key()])
        return key

    @property
    def event_time(self) -> datetime | None:
        """The tuple's event time, if its stream has one."""
        micros = self.event_micros
        return None if micros is None else from_micros(micros)

    @property
    def event_micros(self) -> Micros | None:
        """The same as a number."""
        times = [] if self._call.tuples is None else self._call.tuples.times
        return Micros(times[self.row]) if self.row < len(times) else None

    @property
    def watermark(self) -> datetime | None:
        """How far event time has got. A tuple that is older is late."""
        return None if self._call.watermark is None else nearest_datetime(self._call.watermark)

    @property
    def now(self) -> datetime:
        """The time of day when the host began this call, which may have many tuples."""
        return from_micros(self._call.now)

    @property
    def epoch(self) -> int:
        """The newest epoch that this call has tuples of."""
        return self._call.epoch

    @property
    def is_full(self) -> bool:
        """Whether as much has been emitted as the host wants from one call."""
        return self._cursor.budget <= 0

    def call_again(self) -> None:
        """In `tick` or `finish`, asks for another such call once what was emitted has been sent on."""
        if self._call.event not in ("tick", "finish"):
            raise Misuse("only `tick` and `finish` can be called again")
        self._wants_another_call = True
