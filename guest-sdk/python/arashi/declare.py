"""How an export declares what it needs. Asking for a handle is the declaration, so the two cannot disagree."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any, Literal, ParamSpec, TypeVar, overload

from . import wire
from .data import json_text
from .data.schema import schema_of
from .data.shapes import Mismatch, shape
from .data.values import ValueType, value_type
from .errors import Fatal, Misuse
from .hold import Holder
from .state.lookup import Lookup
from .state.map import MapState
from .state.value import ValueState
from .stream import DirectStream, Outlet, Stream
from .timers import Timers
from .times import to_millis
from .transaction import Journal, Transactions

if TYPE_CHECKING:
    from typing_extensions import TypeForm

Fields = ParamSpec("Fields")
T = TypeVar("T")
K = TypeVar("K")
Lone = TypeVar("Lone", bool, int, float, str, bytes, datetime)
J = TypeVar("J", bound=Journal)

SUB_KEYS = ("bool", "int", "text", "bytes", "timestamp")


@dataclass
class NoConfig:
    pass


class Setup:
    """Gives an export's `__init__` its config and its handles.

    That runs when a topology is checked as well as when a task starts, and must ask for the same things whenever it
    has the same config. Leave slow work for `open`.
    """

    def __init__(self, config: str) -> None:
        self._config, self._has_read_config, self._is_over = config, False, False
        self._description = wire.Description()
        self._transactions = Transactions()
        self._outlets: list[Outlet] = []
        self._skipped: set[str] = set()

    def config(self, of: TypeForm[T]) -> T:
        """The component's `config`, as a dataclass whose `max_size` is the key `max-size`.

        A key that the class does not have is an error, as is any key at all if this is never called.
        """
        self._has_read_config = True
        try:
            config: T = shape(_hint(of), is_config=True)(json_text.parse(self._config))
        except Mismatch as mismatch:
            raise Fatal(str(mismatch)) from None
        return config

    @overload
    def stream(self, of: type[Lone], name: str = ...) -> Stream[[Lone], Lone]: ...  # type: ignore[overload-overlap]
    @overload
    def stream(self, of: Callable[Fields, T], name: str = ...) -> Stream[Fields, T]: ...  # type: ignore[overload-overlap]
    @overload
    def stream(self, of: TypeForm[T], name: str = ...) -> Stream[[T], T]: ...
    def stream(self, of: Any, name: str = "default") -> Any:
        """Declares a stream. Topologies read the one called `default` unless they name another."""
        return Stream(self._outlet(of, name, is_direct=False))

    @overload
    def direct_stream(self, of: type[Lone], name: str = ...) -> DirectStream[[Lone], Lone]: ...  # type: ignore[overload-overlap]
    @overload
    def direct_stream(self, of: Callable[Fields, T], name: str = ...) -> DirectStream[Fields, T]: ...  # type: ignore[overload-overlap]
    @overload
    def direct_stream(self, of: TypeForm[T], name: str = ...) -> DirectStream[[T], T]: ...
    def direct_stream(self, of: Any, name: str = "default") -> Any:
        """Declares a stream that is read with `grouping: direct`."""
        return DirectStream(self._outlet(of, name, is_direct=True))

    def value(
        self, name: str, of: TypeForm[T], *, expires_after: timedelta | float | None = None, version: int = 1
    ) -> ValueState[T]:
        """Declares a bolt's state that has one value for each key.

        Raise `version` when stored values change their meaning: the host refuses state of another version.
        """
        value = value_type(_hint(of))
        index = self._state(name, None, value, expires_after, version)
        return self._journal(ValueState[T](index, name, value, self._transactions.cursor))

    def map(
        self,
        name: str,
        key: TypeForm[K],
        of: TypeForm[T],
        *,
        expires_after: timedelta | float | None = None,
        version: int = 1,
    ) -> MapState[K, T]:
        """Declares a bolt's state that has an ordered map for each key. Each entry expires on its own."""
        sub_key, value = value_type(_hint(key)), value_type(_hint(of))
        if sub_key.name not in SUB_KEYS or sub_key.nullable:
            raise Misuse("a map is ordered by a bool, int, str, bytes, datetime or Micros")
        index = self._state(name, sub_key, value, expires_after, version)
        return self._journal(MapState[K, T](index, name, sub_key, value, self._transactions.cursor))

    def lookup(self, state: str, key: TypeForm[K], of: TypeForm[T]) -> Lookup[K, T]:
        """Declares that it reads a pipeline's `state:`, or a bolt's `COMPONENT/STATE`."""
        self._check(state)
        schema, value, lookups = schema_of(_hint(key)), value_type(_hint(of)), self._description.lookups
        lookups.append(wire.LookupSchema(state, [field.type for field in schema.fields], value.name))
        return Lookup(len(lookups) - 1, state, schema, value)

    def timers(self) -> Timers:
        """Declares that the bolt sets timers."""
        self._check("timers")
        self._require("timers")
        return self._journal(Timers(self._transactions.cursor))

    def holder(self) -> Holder:
        """Declares that the bolt holds tuples, which rules out `exactly-once`."""
        self._check("holds")
        self._require("holds")
        return self._journal(Holder(self._transactions.cursor))

    def skip(self, method: Literal["tick_key", "finish_key", "ack", "fail", "merge"]) -> None:
        """Says that under this config, the host should act as if the class did not have a method."""
        self._check(method)
        self._skipped.add(method)

    def _require(self, feature: str) -> None:
        if feature not in self._description.features:
            self._description.features.append(feature)

    def _close(self) -> None:
        if not self._has_read_config:
            self.config(NoConfig)
        self._is_over = True
        self._check_quiet("`__init__`")

    def _check_quiet(self, method: str) -> None:
        """Refuses tuples that were emitted with no item to be their parent."""
        if [outlet.take() for outlet in self._outlets if outlet.parents]:
            raise Fatal(f"the plugin emitted a tuple in {method}, where it cannot")

    def _check(self, name: object) -> None:
        if self._is_over:
            raise Misuse("streams, state and the rest can be declared only in `__init__`")
        if not isinstance(name, str):
            raise Misuse(f"a name must be a str, not {name!r}; look at the order of the arguments")
        json_text.check_unicode(name)

    def _outlet(self, of: Any, name: str, *, is_direct: bool) -> Outlet:
        self._check(name)
        outlet = Outlet(len(self._outlets), name, schema_of(_hint(of)), self._transactions.cursor)
        self._outlets.append(outlet)
        self._description.streams.append(wire.StreamSchema(name, outlet.schema.fields, is_direct))
        return self._journal(outlet)

    def _state(
        self, name: str, sub_key: ValueType | None, value: ValueType, expiry: timedelta | float | None, version: int
    ) -> int:
        self._check(name)
        if type(version) is not int or not 0 <= version <= wire.MAX_U32:
            raise Misuse(f"the version of state `{name}` must be a whole number from 0 to {wire.MAX_U32}")
        expiry_ms = None if expiry is None else to_millis(expiry, 2**64 - 1)
        states = self._description.states
        states.append(wire.StateSchema(name, value.name, None if sub_key is None else sub_key.name, version, expiry_ms))
        return len(states) - 1

    def _journal(self, journal: J) -> J:
        self._transactions.journals.append(journal)
        return journal


def _hint(of: object) -> Any:
    if isinstance(of, str):
        raise Misuse(f"expected a type, not {of!r}; look at the order of the arguments")
    return of
