"""Does what tends to break in a snapshot of Python."""

import logging
from dataclasses import dataclass
from pathlib import Path

from arashi import Bolt, Context, Setup, export

AT_BUILD = (Path(__file__).parent / "greeting.txt").read_text()
logging.getLogger(__name__).info("the top level has no host to log to")


@dataclass
class Line:
    line: str


@export("evaluate")
class Evaluate(Bolt[Line]):
    """Emits the value of each line, which is an expression."""

    def __init__(self, setup: Setup) -> None:
        self.values = setup.stream(Line)

    def execute(self, input: Line, cx: Context) -> None:
        self.values.emit(str(eval(input.line, {"use": lambda name: __import__(name, fromlist=["_"])})))


@export("churn")
class Churn(Bolt[Line]):
    """Passes each line on, and takes it through a map on the way, so that it crosses in every direction."""

    def __init__(self, setup: Setup) -> None:
        self.seen = setup.map("seen", str, str)
        self.lines = setup.stream(Line)

    def execute(self, input: Line, cx: Context) -> None:
        self.lines.emit(self.seen.get(input.line[:1000], input.line))
        self.seen[input.line[:1000]] = input.line
