"""Calling a bolt back at a time, for a key."""

from dataclasses import dataclass
from datetime import datetime

from . import wire
from .data.values import value_type
from .times import Micros, from_micros, to_micros
from .transaction import Cursor
from .wire import Clock


@dataclass(frozen=True, slots=True)
class Timer:
    """A call to `Bolt.timer`. A key has at most one timer with the same clock, time and tag."""

    clock: Clock
    micros: Micros
    tag: int = 0
    """Tells apart timers with different purposes."""

    @staticmethod
    def processing(at: datetime | Micros, tag: int = 0) -> "Timer":
        """Due when the time of day reaches `at`."""
        return Timer(Clock.PROCESSING, to_micros(at) if isinstance(at, datetime) else at, tag)

    @staticmethod
    def event(at: datetime | Micros, tag: int = 0) -> "Timer":
        """Due when the watermark reaches `at`."""
        return Timer(Clock.EVENT, to_micros(at) if isinstance(at, datetime) else at, tag)

    @property
    def at(self) -> datetime:
        """When it is due."""
        return from_micros(self.micros)


WHOLE = value_type(int)


class Timers:
    """The current key's timers, from `Setup.timers`. They are stored with its state."""

    def __init__(self, cursor: Cursor) -> None:
        self._cursor = cursor
        self._changes: list[tuple[int, wire.TimerWrite]] = []

    def set(self, timer: Timer) -> None:
        """Sets a timer, unless it is already set."""
        self._write(timer, is_set=True)

    def cancel(self, timer: Timer) -> None:
        """Cancels a timer, if it is set."""
        self._write(timer, is_set=False)

    def _write(self, timer: Timer, *, is_set: bool) -> None:
        if not isinstance(timer, Timer):
            raise TypeError("a timer is made by `Timer.processing(at)` or `Timer.event(at)`")
        at, tag = WHOLE.store(timer.micros, "a timer's time"), WHOLE.store(timer.tag, "a timer's tag")
        if not 0 <= tag <= wire.MAX_U32:
            raise OverflowError(f"a timer's tag is from 0 to {wire.MAX_U32}, not {tag}")
        write = wire.TimerWrite(self._cursor.key(), wire.Timer(Clock(timer.clock), at, tag), is_set)
        self._changes.append((self._cursor.item, write))

    def _begin(self, keys: wire.Keys | None) -> None:
        pass

    def _undo(self, item: int) -> None:
        while self._changes and self._changes[-1][0] == item:
            self._changes.pop()

    def _end(self, effects: wire.Effects) -> None:
        effects.timers += [write for _, write in self._changes]
        self._changes.clear()
