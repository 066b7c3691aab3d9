"""Bolts that take every type of value through streams, state, keys and config."""

from dataclasses import astuple, dataclass
from datetime import datetime
from typing import Any, NamedTuple, get_type_hints

from arashi import Bolt, Context, Json, Key, Setup, export, to_micros

from .words import Line


@dataclass
class Values:
    id: int
    flag: bool | None
    whole: int | None
    real: float | None
    text: str | None
    blob: bytes | None
    at: datetime | None
    doc: Json | None


class Seen(NamedTuple):
    id: int
    digits: str | None
    chars: int | None
    sum: int | None
    micros: int | None


@export("echo")
class Echo(Bolt[Values]):
    def __init__(self, setup: Setup) -> None:
        self.same = setup.stream(Values)
        self.seen = setup.stream(Seen, "seen")

    def execute(self, input: Values, cx: Context) -> None:
        self.same.emit(input)
        self.seen.emit(
            id=input.id,
            digits=None if input.whole is None else str(input.whole),
            chars=None if input.text is None else len(input.text),
            sum=None if input.blob is None else sum(input.blob),
            micros=None if input.at is None else to_micros(input.at),
        )


@dataclass
class ValuesById(Values):
    id: Key[int]


@export("store")
class Store(Bolt[ValuesById]):
    def __init__(self, setup: Setup) -> None:
        self.states = {name: setup.value(name, of) for name, of in get_type_hints(Values).items()}
        self.stored = setup.stream(Values)

    def execute(self, input: ValuesById, cx: Context) -> None:
        for name, state in self.states.items():
            state.set(getattr(input, name))

    def finish_key(self, cx: Context) -> None:
        values: list[Any] = [state.get() for state in self.states.values()]
        self.stored.emit(Values(*values))


@dataclass
class Keys:
    flag: Key[bool | None]
    whole: Key[int | None]
    real: Key[float | None]
    text: Key[str | None]
    blob: Key[bytes | None]
    at: Key[datetime | None]


@dataclass
class CountedKeys(Keys):
    count: int


@export("keyed")
class Keyed(Bolt[Keys]):
    def __init__(self, setup: Setup) -> None:
        self.count = setup.value("count", int)
        self.counts = setup.stream(CountedKeys)

    def execute(self, input: Keys, cx: Context) -> None:
        self.count.set(self.count.get(0) + 1)

    def finish_key(self, cx: Context) -> None:
        self.counts.emit(CountedKeys(**vars(cx.key(Keys)), count=self.count.get(0)))


@dataclass
class SubKeys:
    flag: bool
    whole: int
    text: str
    blob: bytes
    at: datetime


@dataclass
class Scanned:
    map: str
    id: int


@export("sorted")
class Sorted(Bolt[SubKeys]):
    def __init__(self, setup: Setup) -> None:
        self.maps = {name: setup.map(name, of, int) for name, of in get_type_hints(SubKeys).items()}
        self.id = setup.value("id", int)
        self.scanned = setup.stream(Scanned)

    def execute(self, input: SubKeys, cx: Context) -> None:
        id = self.id.get(0) + 1
        self.id.set(id)
        for entries, sub_key in zip(self.maps.values(), astuple(input), strict=True):
            entries[sub_key] = id
        for name, entries in self.maps.items():
            for value in entries.values():
                self.scanned.emit(name, value)


@dataclass
class Config:
    flag: bool
    whole: int
    real: float
    text: str
    doc: Json
    absent: str | None = None


@export("settings")
class Settings(Bolt[Line]):
    def __init__(self, setup: Setup) -> None:
        self.config = setup.config(Config)
        self.out = setup.stream(Config)

    def execute(self, input: Line, cx: Context) -> None:
        self.out.emit(self.config)
