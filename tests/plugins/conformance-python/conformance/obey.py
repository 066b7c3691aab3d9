"""A bolt that does to its state and timers whatever each tuple says."""

from dataclasses import dataclass
from datetime import timedelta

from arashi import Bolt, Clock, Context, Fatal, Invalid, Key, Micros, Retry, Setup, Timer, Unavailable, export

ERRORS = {"invalid": Invalid, "retry": Retry, "unavailable": Unavailable, "fatal": Fatal}


@dataclass
class Order:
    key: Key[str]
    op: str
    a: int | None
    b: int | None


@dataclass
class Said:
    key: str
    what: str
    a: int | None = None
    b: int | None = None


@export("obey")
class Obey(Bolt[Order]):
    def __init__(self, setup: Setup) -> None:
        self.value = setup.value("value", int)
        self.map = setup.map("map", int, int)
        self.timers = setup.timers()
        self.said = setup.stream(Said)

    def execute(self, order: Order, cx: Context) -> None:
        for word in order.op.split():
            self.obey(word, order, cx)

    def obey(self, word: str, order: Order, cx: Context) -> None:
        key, a, b = order.key, order.a or 0, order.b or 0
        match word:
            case "say":
                self.said.emit(key, "said", order.a, order.b)
            case "set":
                self.value.set(a)
            case "clear":
                self.value.clear()
            case "get":
                self.said.emit(key, "value", self.value.get())
            case "put":
                self.map[a] = b
            case "remove":
                del self.map[a]
            case "empty":
                self.map.clear()
            case "entry":
                self.said.emit(key, "entry", a, self.map.get(a))
            case "scan":
                for sub_key, value in self.map.items(order.a, order.b):
                    self.said.emit(key, "scanned", sub_key, value)
            case "timer":
                self.timers.set(Timer.event(Micros(a), tag=b))
            case "cancel":
                self.timers.cancel(Timer.event(Micros(a), tag=b))
            case "soon":
                self.timers.set(Timer.processing(cx.now + timedelta(milliseconds=a), tag=b))
            case "time":
                self.said.emit(key, "time", cx.event_micros)
            case "crash":
                raise RuntimeError("told to crash")
            case _:
                raise ERRORS[word]("told to fail")

    def timer(self, timer: Timer, cx: Context) -> None:
        if timer.clock is Clock.EVENT:
            self.said.emit(cx.key(str), "event", timer.micros, timer.tag)
        else:
            self.said.emit(cx.key(str), "processing", self.value.get(), timer.tag)
