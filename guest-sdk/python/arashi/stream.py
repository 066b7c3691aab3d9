"""The streams that an export emits on."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Generic, NewType, ParamSpec, Protocol, TypeVar, overload

from . import wire
from .data.columns import pack
from .data.schema import Schema
from .emitter import write_emit
from .errors import Misuse
from .hold import Held
from .transaction import Cursor

Fields = ParamSpec("Fields")
T_contra = TypeVar("T_contra", contravariant=True)

Target = NewType("Target", int)
"""One task that reads a direct stream."""

ANCHOR_BYTES = 8
MAX_ID_BYTES = 1024


class Emit(Protocol[Fields, T_contra]):
    @overload
    def __call__(self, tuple: T_contra, /) -> None: ...
    @overload
    def __call__(self, *fields: Fields.args, **named: Fields.kwargs) -> None: ...


class Stream(Generic[Fields, T_contra]):
    """A named stream, from `Setup.stream`."""

    emit: Emit[Fields, T_contra]
    """Emits a tuple, anchored to the one being handled and with its event time.

    It takes the tuple, or what the tuple's class would take, which is quicker.
    """

    def __init__(
        self, outlet: Outlet, target: Target | None = None, anchors: list[int] | None = None, id: bytes | None = None
    ) -> None:
        self._outlet, self._target, self._anchors, self._id = outlet, target, anchors, id
        self.emit = outlet.emit if target is None and anchors is None and id is None else self._emit_marked

    def anchored(self, held: Iterable[Held]) -> Stream[Fields, T_contra]:
        """The same stream, for tuples that are anchored to these and no others. If one fails, they are all replayed."""
        return Stream(self._outlet, self._target, [it._id for it in held], self._id)

    def unanchored(self) -> Stream[Fields, T_contra]:
        """The same stream, for tuples that belong to no tree: nothing is replayed if one fails."""
        return self.anchored(())

    def with_id(self, id: bytes | str) -> Stream[Fields, T_contra]:
        """The same stream, for a tuple whose fate its spout's `ack` or `fail` is told, with the id as bytes."""
        if not self._outlet.takes_ids:
            raise Misuse("only a spout that has `ack` or `fail` can give its tuples ids")
        id = id.encode() if isinstance(id, str) else bytes(memoryview(id))
        if not 0 < len(id) <= MAX_ID_BYTES:
            raise ValueError(f"a tuple's id has 1 to {MAX_ID_BYTES} bytes, not {len(id)}")
        return Stream(self._outlet, self._target, self._anchors, id)

    def _emit_marked(self, /, *fields: Any, **named: Any) -> None:
        outlet = self._outlet
        row = len(outlet.parents)
        outlet.emit(*fields, **named)
        if self._target is not None:
            outlet.targets.append(self._target)
        if self._anchors is not None:
            outlet.anchors.append(wire.Anchors(row, self._anchors))
            outlet.cursor.budget -= ANCHOR_BYTES * (1 + len(self._anchors))
        if self._id is not None:
            outlet.ids[row] = self._id


@dataclass(frozen=True)
class Subscriber:
    """A component that reads a direct stream."""

    component: str
    tasks: list[Target]


class DirectStream(Generic[Fields, T_contra]):
    """A stream whose every tuple names the task that gets it, from `Setup.direct_stream`."""

    def __init__(self, outlet: Outlet) -> None:
        self._outlet = outlet
        self._aimed: dict[Target, Stream[Fields, T_contra]] = {}

    @property
    def subscribers(self) -> list[Subscriber]:
        """The components that read it. Empty until the task is open."""
        return self._outlet.subscribers

    def to(self, target: Target) -> Stream[Fields, T_contra]:
        """The stream to one of a subscriber's `tasks`."""
        if target not in self._aimed:
            if type(target) is not int or not any(target in it.tasks for it in self.subscribers):
                raise Misuse(f"{target!r} is not among the `tasks` of the stream's `subscribers`")
            self._aimed[target] = Stream(self._outlet, target)
        return self._aimed[target]


class Outlet:
    """The tuples emitted on one stream during a call."""

    def __init__(self, index: int, name: str, schema: Schema, cursor: Cursor) -> None:
        self.index, self.schema, self.cursor = index, schema, cursor
        self.subscribers: list[Subscriber] = []
        self.takes_ids = False
        # `emit` is bound to these two, so they are emptied and never replaced.
        self.columns: list[list[Any]] = [[] for _ in schema.fields]
        self.parents: list[int] = []
        self.anchors: list[wire.Anchors] = []
        self.targets: list[int] = []
        self.ids: dict[int, bytes] = {}
        self.emit = write_emit(name, schema, cursor, self.columns, self.parents)

    def connect(self, subscribers: list[wire.Subscriber]) -> None:
        self.subscribers = [
            Subscriber(it.component, [Target(it.first_target + task) for task in range(it.tasks)])
            for it in subscribers
            if it.stream == self.index
        ]

    def take(self) -> wire.Output:
        rows = len(self.parents)
        batch = self.schema.pack(self.columns, rows)
        output = wire.Output(self.index, batch, self.parents.copy(), self.anchors, self.targets)
        if self.takes_ids:
            output.ids = pack("bytes", [self.ids.get(row, b"") for row in range(rows)], nullable=False)
        self.anchors, self.targets, self.ids = [], [], {}
        self._truncate(0)
        return output

    def _truncate(self, rows: int) -> None:
        for cells in (*self.columns, self.parents, self.targets):
            del cells[rows:]
        while self.anchors and self.anchors[-1].row >= rows:
            self.anchors.pop()

    def _begin(self, keys: wire.Keys | None) -> None:
        pass

    def _undo(self, item: int) -> None:
        self._truncate(bisect_left(self.parents, item))

    def _end(self, effects: wire.Effects) -> None:
        if self.parents:
            effects.outputs.append(self.take())
