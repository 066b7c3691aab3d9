"""What a plugin offers, by name."""

from collections.abc import Callable
from typing import TypeVar

from . import wire
from .errors import Fatal
from .kinds.aggregator import AggregatorDriver
from .kinds.base import Driver, Export
from .kinds.bolt import BoltDriver
from .kinds.fold import CombinerDriver, ReducerDriver
from .kinds.sink import SinkDriver
from .kinds.spout import SpoutDriver
from .kinds.window import WindowDriver
from .report import printable

E = TypeVar("E", bound=type[Export])

DRIVERS = (BoltDriver, WindowDriver, SpoutDriver, SinkDriver, CombinerDriver, ReducerDriver, AggregatorDriver)

_exports: dict[str, type[Export]] = {}


def export(name: str) -> Callable[[E], E]:
    """Offers a class to topologies as `PLUGIN/name`. Its kind follows from the class that it extends."""
    if not isinstance(name, str):
        raise TypeError('an export needs a name, as in `@export("split")`')

    def register(cls: E) -> E:
        driver_of(cls)
        if name in _exports:
            raise ValueError(f"`{_exports[name].__name__}` is already exported as `{name}`")
        _exports[printable(name)] = cls
        return cls

    return register


def driver_of(cls: type[Export]) -> type[Driver]:
    for driver in DRIVERS:
        if isinstance(cls, type) and issubclass(cls, driver.BASE):
            return driver
    raise TypeError(f"an export must be a class that extends one of {', '.join(it.BASE.__name__ for it in DRIVERS)}")


def check() -> None:
    """Runs once every module has been imported, since a hint may name a later class."""
    if not _exports:
        raise Fatal('the plugin exports nothing; put `@export("name")` on a class, in a module that gets imported')
    for cls in _exports.values():
        driver_of(cls).check(cls)


def entries() -> list[wire.Entry]:
    return [wire.Entry(name, driver_of(cls).KIND) for name, cls in _exports.items()]


def start(name: str, config: str) -> Driver:
    if name not in _exports:
        raise Fatal(f"the plugin has no export called `{name}`")
    return driver_of(_exports[name])(_exports[name], config)
