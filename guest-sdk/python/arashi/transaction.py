"""What makes each item of a call (a tuple, window, timer or key) a transaction of its own.

Handles buffer what is done through them, marked with the item that did it. Nothing is saved before an item: if it
fails, each handle takes back the newest entries that bear its mark.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol

from . import wire
from .errors import Misuse
from .report import to_wire

NONE = 2**30 - 1
"""In place of an item. It is past the end of any list."""
FAILURE_BYTES = 16


class Cursor:
    """Where the running call has got to. Every handle shares it."""

    __slots__ = ("budget", "first_id", "item", "keys")

    def __init__(self) -> None:
        self.item = NONE
        self.keys: Sequence[int] = ()
        """Each item's row among the call's distinct keys."""
        self.first_id: int | None = None
        """The id of item 0, if the items are tuples."""
        self.budget = 0
        """How many more bytes the call should emit."""

    def key(self) -> int:
        try:
            return self.keys[self.item]
        except IndexError:
            raise Misuse(
                "state and timers belong to a key, and there is none here; "
                "use them in `execute`, `timer`, `tick_key` or `finish_key`"
            ) from None


class Journal(Protocol):
    """The buffer behind a handle."""

    def _begin(self, keys: wire.Keys | None) -> None: ...

    def _undo(self, item: int) -> None:
        """Takes back what the newest item did."""

    def _end(self, effects: wire.Effects) -> None:
        """Moves all that is buffered into `effects`."""


class Transactions:
    def __init__(self) -> None:
        self.cursor = Cursor()
        self.journals: list[Journal] = []

    def run(self, call: wire.Call, handle_items: Callable[[wire.Effects], None]) -> wire.Effects:
        """Runs one call of a bolt."""
        cursor, effects = self.cursor, wire.Effects()
        cursor.keys = () if call.keys is None else call.keys.indices
        cursor.first_id = None if call.tuples is None else call.tuples.first_id
        cursor.budget = call.output_budget
        try:
            for journal in self.journals:
                journal._begin(call.keys)
            handle_items(effects)
        finally:
            # Even after an error, so that the next call starts clean.
            for journal in self.journals:
                journal._end(effects)
            cursor.keys = ()
        if effects.failures and cursor.first_id is not None:
            _forget(effects, {cursor.first_id + failure.row for failure in effects.failures})
        return effects

    def each_item(
        self,
        effects: wire.Effects,
        items: Iterable[Iterable[Any]],
        build: Callable[..., Any],
        handle: Callable[[Any, Any], object],
        context: object,
    ) -> None:
        """Handles items in order, until they or the budget run out, or a failure ends the call."""
        cursor, index = self.cursor, -1
        try:
            for index, parts in enumerate(items):
                cursor.item = index
                try:
                    handle(build(*parts), context)
                except MemoryError:
                    raise
                except (Exception, SystemExit) as error:
                    if not self._fail(index, to_wire(error), effects):
                        break
                if cursor.budget <= 0:
                    break
        finally:
            cursor.item = NONE
        effects.consumed = index + 1

    def _fail(self, item: int, error: wire.Error, effects: wire.Effects) -> bool:
        """Returns whether the call may go on."""
        for journal in self.journals:
            journal._undo(item)
        self.cursor.budget -= len(error.message) + FAILURE_BYTES
        effects.failures.append(wire.RowError(item, error))
        return error.kind is wire.ErrorKind.INVALID


def _forget(effects: wire.Effects, failed: set[int]) -> None:
    """A bolt that held a tuple and then failed it may still have its `Held`, and use it later in the call."""
    effects.holds = [change for change in effects.holds if change.tuple not in failed]
    for output in effects.outputs:
        for anchors in output.anchors:
            anchors.tuples = [held for held in anchors.tuples if held not in failed]
