"""Who an instance is."""

from dataclasses import dataclass

from .wire import Field, Subscription


@dataclass(frozen=True)
class Task:
    """One of the parallel copies of a component."""

    topology: str
    component: str
    index: int
    """From 0 to `count - 1`."""
    count: int
    inputs: list[Subscription]
    key: list[Field]
    """The fields of the key that its state and timers belong to."""
