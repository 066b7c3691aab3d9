"""Spouts with partitions, positions, rejects and ids."""

import logging
from dataclasses import dataclass
from datetime import timedelta

from arashi import Next, Poll, Setup, Spout, Task, export

from .words import Line

log = logging.getLogger(__name__)


@dataclass
class NumbersConfig:
    count: int
    partitions: int = 1
    step: int = 100
    pause_ms: int = 0
    reject: int | None = None


@dataclass
class Numbered:
    partition: str
    n: int


@export("numbers")
class Numbers(Spout[int]):
    def __init__(self, setup: Setup) -> None:
        self.config = setup.config(NumbersConfig)
        self.numbers = setup.stream(Numbered)

    def partitions(self, task: Task) -> list[str]:
        return [f"p{index}" for index in range(self.config.partitions)]

    def next(self, poll: Poll[int]) -> Next:
        config = self.config
        for n in range(poll.position, min(poll.position + min(config.step, poll.max_rows), config.count)):
            if n == config.reject:
                poll.reject(f"number {n}", n, "unlucky")
            else:
                self.numbers.emit(poll.partition, n)
            poll.position = n + 1
        return Next.after(timedelta(milliseconds=config.pause_ms)) if poll.position < config.count else Next.NEVER


@dataclass
class TrackedConfig:
    lines: list[str]


@export("tracked")
class Tracked(Spout[bool]):
    def __init__(self, setup: Setup) -> None:
        self.config = setup.config(TrackedConfig)
        self.lines = setup.stream(Line)

    def partitions(self, task: Task) -> list[str]:
        return ["lines"]

    def next(self, poll: Poll[bool]) -> Next:
        for line in [] if poll.position else self.config.lines:
            self.lines.with_id(line).emit(line)
        poll.position = True
        return Next.NEVER

    def ack(self, partition: str, id: bytes) -> None:
        log.info("acked %s", id.decode())

    def fail(self, partition: str, id: bytes, reason: str) -> None:
        log.info("failed %s: %s", id.decode(), reason)
