"""What every kind of export has in common."""

import inspect
from abc import ABC
from collections.abc import Callable
from typing import Any, ClassVar, TypeVar

from .. import wire
from ..data.hints import arguments_of
from ..data.inputs import Reader, Row
from ..data.schema import schema_of
from ..declare import Setup
from ..errors import Fatal
from ..task import Task


class Export(ABC):  # noqa: B024 - each kind adds its abstract methods
    def __init__(self, setup: Setup) -> None:  # noqa: B027 - an export may need nothing
        """Reads the config, and declares streams and state."""

    def open(self, task: Task) -> None:  # noqa: B027 - as above
        """Called once in a running task, before anything else."""


class Driver:
    """Makes an author's object, and answers the host's calls with it."""

    KIND: ClassVar[str]
    """The WIT interface that runs it."""
    BASE: ClassVar[type[Any]]
    READS: ClassVar[bool] = True
    """Whether the first type argument is the input."""

    def __init__(self, cls: type[Any], config: str) -> None:
        self.hints = arguments_of(self.BASE, cls)
        self.setup = Setup(config)
        self.transactions = self.setup._transactions
        self.export: Any = cls(self.setup)
        self.declare(self.setup._description)
        self.setup._close()

    @classmethod
    def check(cls, export: type[Any]) -> None:
        """Finds what is wrong under any config. It runs once, in the build."""
        name, base = export.__name__, cls.BASE.__name__
        if export.__abstractmethods__:
            raise Fatal(f"`{name}` is a {base}, so it needs `{'` and `'.join(sorted(export.__abstractmethods__))}`")
        for method, expected in inspect.getmembers(cls.BASE, inspect.isfunction):
            _check_method(export, method, expected)
        hints = arguments_of(cls.BASE, export)
        if any(isinstance(hint, TypeVar) for hint in hints):
            example = ", ".join(it.__name__ for it in cls.BASE.__parameters__)
            raise Fatal(f"`{name}` must give its types, as in `class {name}({base}[{example}])`")
        if cls.READS and hints[0] is not Row:
            schema_of(hints[0])

    def declare(self, description: wire.Description) -> None:
        if self.hints[0] is not Row:
            description.reads = schema_of(self.hints[0]).fields

    def has(self, method: str) -> bool:
        """Whether the author wrote it, and wants it called."""
        is_written = getattr(type(self.export), method) is not getattr(self.BASE, method)
        return is_written and method not in self.setup._skipped

    def open(self, task: wire.Task) -> None:
        inputs = [wire.Subscription(it.component, it.stream, _fields(it.fields)) for it in task.inputs]
        self.task = Task(task.topology, task.component, task.index, task.count, inputs, _fields(task.key))
        # A function in a pipeline has no named input.
        self.readers = [Reader(self.hints[0], fields) for fields in [it.fields for it in inputs] or [[]] if self.READS]
        for outlet in self.setup._outlets:
            outlet.connect(task.subscribers)
        self.export.open(self.task)
        self.setup._check_quiet("`open`")


def _check_method(export: type, name: str, expected: Callable[..., object]) -> None:
    """These slips would otherwise fail every tuple, or worse, do nothing with any."""
    written = inspect.getattr_static(export, name)
    if written is expected or not inspect.isfunction(written):
        return
    never_run = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
    if written.__code__.co_flags & never_run and name != "partitions":
        raise Fatal(f"`{export.__name__}.{name}` cannot be `async` or use `yield`; tuples leave by a stream's `emit`")
    parameters = expected.__code__.co_varnames[: expected.__code__.co_argcount]
    try:
        inspect.signature(written).bind(*parameters)
    except TypeError:
        raise Fatal(f"`{export.__name__}.{name}` must take ({', '.join(parameters)})") from None
    except NameError:
        # Python 3.14 evaluates the hints here, and one may name what only a type checker imports.
        return


def _fields(fields: list[wire.Field]) -> list[wire.Field]:
    return [wire.Field(field.name, field.type, field.nullable) for field in fields]
