"""Spouts, and the sharing of their partitions among tasks and calls."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass, field
from datetime import timedelta
from types import NoneType
from typing import Any, ClassVar, Generic, TypeVar, get_origin

from .. import wire
from ..data.columns import unpack
from ..data.hints import arguments_of, show, unwrap
from ..data.values import UNFIT, json_type
from ..errors import Fatal
from ..host import host
from ..report import printable
from ..task import Task
from ..times import MICROSECOND, in_units
from .base import Driver, Export

Position = TypeVar("Position")

NANOS_PER_MICRO = 1_000
MAX_WAIT_US = 2**64 - 1


@dataclass(frozen=True)
class Next:
    """When a partition should be read again."""

    _wait_us: int | None

    NOW: ClassVar[Next]
    """More is ready."""
    NEVER: ClassVar[Next]
    """The partition has ended."""

    @staticmethod
    def after(wait: timedelta | float) -> Next:
        """Nothing more is ready yet. A number is seconds."""
        return Next(in_units(wait, MICROSECOND, MAX_WAIT_US))


Next.NOW, Next.NEVER = Next(0), Next(None)


@dataclass
class Poll(Generic[Position]):
    """One request for tuples from one partition."""

    task: Task
    partition: str
    position: Position
    """How far the partition has been read. Move it past what is emitted."""
    max_rows: int
    """About how many tuples the host wants, at most. Never zero."""
    _rejects: list[wire.Reject] = field(default_factory=list)

    def reject(self, place: object, content: object, reason: object) -> None:
        """Makes a dead letter of a record that cannot become a tuple. `place` is for people, such as `offset 7`."""
        self._rejects.append(wire.Reject(*(printable(str(part)) for part in (place, content, reason))))


class Spout(Export, Generic[Position]):
    """A source of tuples. Its input is one or more named partitions, each read by one task.

    A partition's position is stored as JSON with each commit, and given back after a restart.
    """

    cannot_rewind: bool = False
    """Set it if the spout cannot go back to a position, so that users are told that it cannot resume."""

    def partitions(self, task: Task, /) -> list[str]:
        """Every partition of the input, the same for each task. They are dealt out to the tasks in turn.

        The default is one for each task, so lowering the parallelism leaves some unread.
        """
        return [str(index) for index in range(task.count)]

    def start(self, partition: str, /) -> Position:
        """The position of a partition that has not been read. The default is like `int()`, or `None` if allowed."""
        hint = unwrap(arguments_of(Spout, type(self))[0])
        make = NoneType if hint.nullable or hint.core is Any else get_origin(hint.core) or hint.core
        try:
            position: Position = make()  # type: ignore[assignment]
        except TypeError:
            raise Fatal(f"a `{show(hint.core)}` has no default, so the spout needs a `start` method") from None
        return position

    @abstractmethod
    def next(self, poll: Poll[Position], /) -> Next:
        """Emits what is ready in one partition, without waiting, and moves `poll.position` past it.

        After an error, the host makes a new instance at the positions of the last call that succeeded.
        """

    def ack(self, partition: str, id: bytes, /) -> None:
        """Says that a tuple emitted `with_id` was fully processed, and that its effects are committed."""

    def fail(self, partition: str, id: bytes, reason: str, /) -> None:
        """Says that the host has given up on such a tuple. Replaying is the host's job, and is over by now."""


@dataclass
class Partition:
    name: str
    position: Any
    stored: bytes
    """The position as the host last heard it."""
    due_ns: int | None = 0
    """On the monotonic clock. With none, it has ended."""


class SpoutDriver(Driver):
    KIND = "spout"
    BASE = Spout
    READS = False

    def declare(self, description: wire.Description) -> None:
        self.position_type = json_type(self.hints[0])
        if self.has("ack") or self.has("fail"):
            self.setup._require("hears-acks")
            for outlet in self.setup._outlets:
                outlet.takes_ids = True
        if self.export.cannot_rewind:
            self.setup._require("cannot-rewind")

    def resume(self, positions: list[wire.Position]) -> list[str]:
        """Returns the partitions that this task will read."""
        names = list(self.export.partitions(self.task))[self.task.index :: self.task.count]
        stored = {position.partition: position.at for position in positions}
        self.partitions = []
        for name in names:
            if not isinstance(name, str) or printable(name) != name:
                raise Fatal(f"a partition's name must be text, not {name!r}")
            position = self._decode(name, stored[name]) if name in stored else self.export.start(name)
            self.partitions.append(Partition(name, position, self._encode(name, position)))
        self.setup._check_quiet("`partitions` or `start`")
        return names

    def next(self, max_rows: int) -> wire.Polled:
        now = host().monotonic_ns()
        ready = [it for it in self.partitions if it.due_ns is not None and it.due_ns <= now]
        share = max(-(-max_rows // max(len(ready), 1)), 1)
        chunks = [chunk for partition in ready if (chunk := self._poll(partition, share, now))]
        self.partitions = [it for it in self.partitions if it.due_ns is not None]
        due = min((it.due_ns for it in self.partitions if it.due_ns is not None), default=None)
        if due is None:
            return wire.Polled(chunks, "never")
        return wire.Polled(chunks, "now" if due <= now else -((now - due) // NANOS_PER_MICRO))

    def settle(self, verdicts: list[wire.Verdict]) -> None:
        for verdict in verdicts:
            for id in filter(None, unpack("bytes", verdict.ids)):
                if verdict.failure is None:
                    self.export.ack(verdict.partition, id)
                else:
                    self.export.fail(verdict.partition, id, verdict.failure)
        self.setup._check_quiet("`ack` or `fail`")

    def _poll(self, partition: Partition, max_rows: int, now: int) -> wire.Chunk | None:
        poll = Poll(self.task, partition.name, partition.position, max_rows)
        answer = self.export.next(poll)
        if not isinstance(answer, Next):
            raise Fatal(f"a spout's `next` returns `Next.NOW`, `Next.after(wait)` or `Next.NEVER`, not {answer!r}")
        partition.due_ns = None if answer._wait_us is None else now + answer._wait_us * NANOS_PER_MICRO
        outputs = [outlet.take() for outlet in self.setup._outlets if outlet.parents]
        before = partition.stored
        partition.position, partition.stored = poll.position, self._encode(partition.name, poll.position)
        if outputs or poll._rejects or partition.stored != before:
            return wire.Chunk(partition.name, partition.stored, outputs, poll._rejects)
        return None

    def _encode(self, partition: str, position: object) -> bytes:
        try:
            text: str = self.position_type.store(position, f"the position of partition `{partition}`")
        except UNFIT as error:
            raise Fatal(str(error)) from None
        return text.encode()

    def _decode(self, partition: str, stored: bytes) -> Any:
        try:
            return self.position_type.load(stored.decode(), f"the stored position of partition `{partition}`")
        except UNFIT as error:
            raise Fatal(str(error)) from None
