"""Bolts about inputs, streams, windows and anchors."""

from dataclasses import dataclass

from arashi import Bolt, Context, Held, Invalid, Row, Setup, Window, WindowBolt, export

from .words import Line


@dataclass
class Number:
    n: int


@dataclass
class Who:
    topology: str
    component: str
    index: int
    count: int
    source: str
    stream: str
    fields: str
    line: str


@export("whoami")
class WhoAmI(Bolt[Row]):
    def __init__(self, setup: Setup) -> None:
        self.out = setup.stream(Who)

    def execute(self, row: Row, cx: Context) -> None:
        task, input = cx.task, cx.input
        fields = ",".join(f"{field.name}:{field.type}" for field in input.fields)
        who = (task.topology, task.component, task.index, task.count)
        self.out.emit(*who, input.component, input.stream, fields, row["line"])


@export("route")
class Route(Bolt[Number]):
    def __init__(self, setup: Setup) -> None:
        self.even = setup.stream(Number, "even")
        self.odd = setup.stream(Number, "odd")
        self.aimed = setup.direct_stream(Number, "aimed")

    def execute(self, input: Number, cx: Context) -> None:
        (self.odd if input.n % 2 else self.even).emit(input)
        for subscriber in self.aimed.subscribers:
            self.aimed.to(subscriber.tasks[input.n % len(subscriber.tasks)]).emit(input)


@dataclass
class Contents:
    key: str
    start: int
    end: int
    ns: list[int]


@export("windowed")
class Windowed(WindowBolt[Number]):
    def __init__(self, setup: Setup) -> None:
        self.out = setup.stream(Contents)

    def execute(self, window: Window[Number], cx: Context) -> None:
        self.out.emit(cx.key(str), *window.bounds, [it.n for it in window.tuples])


@dataclass
class BundleConfig:
    size: int


@dataclass
class Lines:
    lines: list[str]


@export("bundle")
class Bundle(Bolt[Line]):
    def __init__(self, setup: Setup) -> None:
        self.size = setup.config(BundleConfig).size
        self.holder = setup.holder()
        self.bundles = setup.stream(Lines)
        self.held: dict[Held, str] = {}

    def execute(self, input: Line, cx: Context) -> None:
        held = self.holder.hold()
        if input.line == "refuse":
            held.extend()
            held.fail(Invalid("refused"))
            return
        self.held[held] = input.line
        if len(self.held) == self.size:
            self.finish(cx)

    def finish(self, cx: Context) -> None:
        if self.held:
            self.bundles.anchored(self.held).emit(list(self.held.values()))
            for held in self.held:
                held.ack()
            self.held = {}


@export("loose")
class Loose(Bolt[Line]):
    def __init__(self, setup: Setup) -> None:
        self.lines = setup.stream(Line).unanchored()

    def execute(self, input: Line, cx: Context) -> None:
        self.lines.emit(input)
