"""Exports that use logs, metrics, chance, the clock, HTTP and files."""

import logging
import random
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from arashi import Bolt, Context, Counter, Delivery, Gauge, Histogram, Invalid, Setup, Sink, Unavailable, export, http

from .words import Line

log = logging.getLogger(__name__)
LINES, LAST_LENGTH, LENGTHS = Counter("lines"), Gauge("last_length"), Histogram("lengths")


@export("talk")
class Talk(Bolt[Line]):
    def __init__(self, setup: Setup) -> None:
        self.lines = setup.stream(Line)

    def execute(self, input: Line, cx: Context) -> None:
        log.debug("debug %s", input.line)
        log.info("info %s", input.line)
        log.warning("warn %s", input.line)
        log.error("error %s", input.line)
        print("printed", input.line)
        LINES.add()
        LAST_LENGTH.set(len(input.line))
        LENGTHS.observe(len(input.line))
        self.lines.emit(input)


@dataclass
class Roll:
    roll: str
    now: datetime


@export("dice")
class Dice(Bolt[Line]):
    def __init__(self, setup: Setup) -> None:
        self.rolls = setup.stream(Roll)

    def execute(self, input: Line, cx: Context) -> None:
        self.rolls.emit(str(random.getrandbits(64)), datetime.now(UTC))


@dataclass
class FetchConfig:
    token: str
    timeout_ms: int | None = None


@dataclass
class Request:
    method: str
    url: str
    body: str


@dataclass
class Answer:
    status: int
    answer: str | None
    body: str


@export("fetch")
class Fetch(Bolt[Request]):
    def __init__(self, setup: Setup) -> None:
        config = setup.config(FetchConfig)
        self.headers = {"x-token": config.token}
        self.timeout = None if config.timeout_ms is None else timedelta(milliseconds=config.timeout_ms)
        self.answers = setup.stream(Answer)

    def execute(self, input: Request, cx: Context) -> None:
        response = http.request(input.method, input.url, headers=self.headers, body=input.body, timeout=self.timeout)
        self.answers.emit(response.status, response.headers.get("x-answer"), response.text)


@dataclass
class Text:
    text: str


@export("read")
class Read(Bolt[Line]):
    def __init__(self, setup: Setup) -> None:
        self.texts = setup.stream(Text)

    def execute(self, input: Line, cx: Context) -> None:
        self.texts.emit(Path(input.line).read_bytes().decode())


@dataclass
class PostConfig:
    url: str


@export("post")
class Post(Sink[Line]):
    def __init__(self, setup: Setup) -> None:
        self.url = setup.config(PostConfig).url
        self.records: list[str] = []

    def write(self, input: Line, delivery: Delivery) -> None:
        if not input.line:
            raise Invalid("the line is empty")
        self.records.append(f"{delivery.series}/{delivery.number} {input.line}\n")

    def flush(self) -> None:
        body, self.records = "".join(self.records), []
        if body and (status := http.post(self.url, body=body).status) != 200:
            raise Unavailable(f"the server answered {status}")
