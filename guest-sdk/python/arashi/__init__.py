"""Write Arashi's spouts, bolts, aggregators and sinks in Python.

Extend `Bolt`, `WindowBolt`, `Spout`, `Sink`, `Combiner`, `Reducer` or `Aggregator`, and name the class with `@export`.
"""

from . import http
from .context import Context
from .data.hints import Json, Key, Name
from .data.inputs import Batch, Row
from .declare import Setup
from .errors import Error, Fatal, Invalid, Retry, Unavailable
from .exports import export
from .hold import Held, Holder
from .kinds.aggregator import Aggregator
from .kinds.bolt import Bolt
from .kinds.fold import Combiner, Reducer
from .kinds.sink import Delivery, Sink
from .kinds.spout import Next, Poll, Spout
from .kinds.window import Window, WindowBolt
from .metrics import Counter, Gauge, Histogram
from .state.lookup import Lookup
from .state.map import MapState
from .state.value import ValueState
from .stream import DirectStream, Stream, Subscriber, Target
from .task import Task
from .timers import Timer, Timers
from .times import Micros, from_micros, now, to_micros
from .wire import Clock, Column, Field, Subscription

__all__ = [
    "Aggregator",
    "Batch",
    "Bolt",
    "Clock",
    "Column",
    "Combiner",
    "Context",
    "Counter",
    "Delivery",
    "DirectStream",
    "Error",
    "Fatal",
    "Field",
    "Gauge",
    "Held",
    "Histogram",
    "Holder",
    "Invalid",
    "Json",
    "Key",
    "Lookup",
    "MapState",
    "Micros",
    "Name",
    "Next",
    "Poll",
    "Reducer",
    "Retry",
    "Row",
    "Setup",
    "Sink",
    "Spout",
    "Stream",
    "Subscriber",
    "Subscription",
    "Target",
    "Task",
    "Timer",
    "Timers",
    "Unavailable",
    "ValueState",
    "Window",
    "WindowBolt",
    "export",
    "from_micros",
    "http",
    "now",
    "to_micros",
]
