"""A plugin's own measurements, kept until the end of a call. They are not undone when a tuple fails."""

from math import inf

from .host import host
from .report import printable

MAX_OBSERVATIONS = 65_536

_sums: dict[str, float] = {}
_levels: dict[str, float] = {}
_observations: dict[str, list[float]] = {}


class Counter:
    """A total that only rises. A name has up to 64 characters of `a-z`, `0-9` and `_`."""

    def __init__(self, name: str) -> None:
        self._name = printable(name)

    def add(self, amount: float = 1) -> None:
        if 0 <= amount < inf:
            _sums[self._name] = _sums.get(self._name, 0.0) + amount
        else:
            # Alone, so that the host leaves out only this one, and says why.
            host().add(self._name, float(amount))


class Gauge:
    """A level that may rise and fall. A component's is the sum of its tasks'."""

    def __init__(self, name: str) -> None:
        self._name = printable(name)

    def set(self, value: float) -> None:
        _levels[self._name] = float(value)


class Histogram:
    """The distribution of many values."""

    def __init__(self, name: str) -> None:
        self._name = printable(name)

    def observe(self, value: float) -> None:
        if not -inf < value < inf:
            host().observe(self._name, [float(value)])
            return
        values = _observations.setdefault(self._name, [])
        values.append(float(value))
        if len(values) == MAX_OBSERVATIONS:
            host().observe(self._name, _observations.pop(self._name))


def flush() -> None:
    while _sums:
        host().add(*_sums.popitem())
    while _levels:
        host().set(*_levels.popitem())
    while _observations:
        host().observe(*_observations.popitem())


def forget() -> None:
    """What was measured during a build would be reported again by every instance."""
    _sums.clear()
    _observations.clear()
