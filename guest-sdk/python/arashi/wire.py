"""The records of the WIT, under the names that its bindings use.

The bindings exist only inside a component, and take any object with the right attributes. With records of its own,
the package can be imported by editors, type checkers and tests.
"""

from dataclasses import dataclass, field
from enum import Enum
from typing import Literal, TypeAlias

MAX_U32 = 2**32 - 1


class ErrorKind(Enum):
    INVALID = 0
    RETRY = 1
    UNAVAILABLE = 2
    FATAL = 3


class Level(Enum):
    DEBUG = 0
    INFO = 1
    WARN = 2
    ERROR = 3


class Clock(Enum):
    """What a timer waits for: the time of day, or the watermark."""

    PROCESSING = 0
    EVENT = 1


@dataclass(frozen=True)
class Field:
    """One field of a stream. Its type is a name from topologies, such as `int` or `text`."""

    name: str
    type: str
    nullable: bool


@dataclass
class Column:
    """One field of many tuples, in Apache Arrow's layout except that a `bool` takes a byte."""

    validity: bytes
    offsets: list[int]
    data: bytes


@dataclass
class Batch:
    rows: int
    columns: list[Column]


@dataclass
class Error:
    kind: ErrorKind
    message: str


@dataclass
class RowError:
    row: int
    error: Error


@dataclass
class Subscription:
    """One stream that a component reads, and the fields that arrive on it."""

    component: str
    stream: str
    fields: list[Field]


@dataclass
class Subscriber:
    stream: int
    component: str
    first_target: int
    tasks: int


@dataclass
class Task:
    topology: str
    component: str
    index: int
    count: int
    config: str
    inputs: list[Subscription]
    subscribers: list[Subscriber]
    key: list[Field]


@dataclass
class Entry:
    name: str
    kind: str


@dataclass
class StreamSchema:
    name: str
    fields: list[Field]
    direct: bool


@dataclass
class StateSchema:
    name: str
    type: str
    sub_key: str | None
    version: int
    expiry_ms: int | None


@dataclass
class LookupSchema:
    state: str
    key: list[str]
    type: str


@dataclass
class Description:
    reads: list[Field] | None = None
    key: list[int] | None = None
    streams: list[StreamSchema] = field(default_factory=list)
    states: list[StateSchema] = field(default_factory=list)
    lookups: list[LookupSchema] = field(default_factory=list)
    features: list[str] = field(default_factory=list)


@dataclass
class Tuples:
    input: int
    batch: Batch
    times: list[int]
    first_id: int


@dataclass
class Window:
    start: int
    end: int
    rows: int


@dataclass
class Windows:
    windows: list[Window]
    batch: Batch
    inputs: list[int]
    times: list[int]


@dataclass
class Timer:
    clock: Clock
    at: int
    tag: int


@dataclass
class Keys:
    distinct: Batch
    indices: list[int]
    values: list[Column]


EventName: TypeAlias = Literal["tuples", "windows", "timers", "tick-keys", "tick", "finish-keys", "finish"]


@dataclass
class Call:
    """Its event is spread over `event` and the one of the last three attributes that has the same name."""

    event: EventName
    keys: Keys | None
    now: int
    watermark: int | None
    epoch: int
    output_budget: int
    tuples: Tuples | None = None
    windows: Windows | None = None
    timers: list[Timer] | None = None


@dataclass
class Anchors:
    row: int
    tuples: list[int]


@dataclass
class Output:
    """A bolt's has no `ids`, and a spout's has no `parents` or `anchors`."""

    stream: int
    tuples: Batch
    parents: list[int]
    anchors: list[Anchors]
    targets: list[int]
    ids: Column | None = None


@dataclass
class ValueWrites:
    state: int
    keys: list[int]
    values: Column


@dataclass
class MapWrites:
    state: int
    cleared: list[int]
    keys: list[int]
    sub_keys: Column
    values: Column


@dataclass
class TimerWrite:
    key: int
    timer: Timer
    set: bool


HoldAction: TypeAlias = Literal["hold", "ack", "extend"] | Error


@dataclass
class HoldChange:
    tuple: int
    action: HoldAction


@dataclass
class Effects:
    """A sink's answer is the first two attributes."""

    consumed: int = 0
    failures: list[RowError] = field(default_factory=list)
    outputs: list[Output] = field(default_factory=list)
    values: list[ValueWrites] = field(default_factory=list)
    maps: list[MapWrites] = field(default_factory=list)
    timers: list[TimerWrite] = field(default_factory=list)
    holds: list[HoldChange] = field(default_factory=list)
    again: bool = False


@dataclass
class Position:
    partition: str
    at: bytes


@dataclass
class Reject:
    place: str
    content: str
    reason: str


@dataclass
class Chunk:
    partition: str
    position: bytes | None
    outputs: list[Output]
    rejects: list[Reject]


@dataclass
class Polled:
    chunks: list[Chunk]
    resume: Literal["now", "never"] | int


@dataclass
class Verdict:
    partition: str
    ids: Column
    failure: str | None


@dataclass
class DeliveryId:
    series: str
    first: int


@dataclass
class Results:
    rows: Batch
    groups: list[int]


@dataclass
class Entries:
    rows: int
    sub_keys: Column
    values: Column
    more: bool


@dataclass
class Bound:
    sub_key: Column
    is_included: bool


@dataclass
class Header:
    name: str
    value: str


@dataclass
class Request:
    method: str
    url: str
    headers: list[Header]
    body: bytes
    timeout_ms: int | None


@dataclass
class Response:
    status: int
    headers: list[Header]
    body: bytes
