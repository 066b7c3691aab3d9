"""Between the SDK's records and the generated bindings.

Those insist on their own classes for a variant's cases. And a `list<u32>` crosses as `bytes`, in either direction:
builder/runtime_lists.py says why. Records are changed in place, since each crosses once.
"""

from array import array
from collections.abc import Sequence
from typing import Any

from componentize_py_types import Err
from wit_world.exports import bolt, spout
from wit_world.imports import host, http, metrics, state

from arashi import wire

LEVELS = {level: host.Level(level.value) for level in wire.Level}
EVENTS: dict[type, wire.EventName] = {
    bolt.Event_Tuples: "tuples",
    bolt.Event_Windows: "windows",
    bolt.Event_Timers: "timers",
    bolt.Event_TickKeys: "tick-keys",
    bolt.Event_Tick: "tick",
    bolt.Event_FinishKeys: "finish-keys",
    bolt.Event_Finish: "finish",
}
HOLD_ACTIONS = {"hold": bolt.HoldAction_Hold(), "ack": bolt.HoldAction_Ack(), "extend": bolt.HoldAction_Extend()}
RESUMES = {"now": spout.Resume_Now(), "never": spout.Resume_Never()}


class Imports:
    now = staticmethod(host.now)
    monotonic_ns = staticmethod(host.monotonic_ns)
    add = staticmethod(metrics.add)
    set = staticmethod(metrics.set)
    observe = staticmethod(metrics.observe)

    def log(self, level: wire.Level, message: str) -> None:
        host.log(LEVELS[level], message)

    def get_entries(self, index: int, keys: list[int], sub_keys: wire.Column, /) -> wire.Column:
        return lift_column(state.get_entries(index, lower_numbers(keys), lower_column(sub_keys)))

    def scan_entries(
        self, index: int, key: int, start: wire.Bound | None, end: wire.Bound | None, limit: int, /
    ) -> wire.Entries:
        page = state.scan_entries(index, key, _lower_bound(start), _lower_bound(end), limit)
        return wire.Entries(page.rows, lift_column(page.sub_keys), lift_column(page.values), page.more)

    def lookup(self, index: int, keys: wire.Batch) -> wire.Column:
        return lift_column(state.lookup(index, lower_batch(keys)))

    def send(self, request: wire.Request) -> wire.Response | wire.Error:
        try:
            response: wire.Response = http.send(request)
        except Err as error:
            return wire.Error(wire.ErrorKind(error.value.kind.value), error.value.message)
        return response


def lift_numbers(data: Any) -> list[int]:
    return array("I", data).tolist()


def lift_column(column: wire.Column) -> wire.Column:
    column.offsets = lift_numbers(column.offsets)
    return column


def lift_batch(batch: wire.Batch) -> wire.Batch:
    batch.columns = list(map(lift_column, batch.columns))
    return batch


def lift_call(given: Any) -> wire.Call:
    event = EVENTS[type(given.event)]
    contents = {event: given.event.value} if hasattr(given.event, "value") else {}
    call = wire.Call(event, given.keys, given.now, given.watermark, given.epoch, given.output_budget, **contents)
    if call.tuples is not None:
        lift_batch(call.tuples.batch)
    if call.windows is not None:
        lift_batch(call.windows.batch)
        call.windows.inputs = lift_numbers(call.windows.inputs)
    if (keys := call.keys) is not None:
        call.keys = wire.Keys(lift_batch(keys.distinct), lift_numbers(keys.indices), [*map(lift_column, keys.values)])
    return call


def lower_numbers(numbers: Sequence[int]) -> Any:
    return array("I", numbers).tobytes()


def lower_column(column: wire.Column) -> wire.Column:
    column.offsets = lower_numbers(column.offsets)
    return column


def lower_batch(batch: wire.Batch) -> wire.Batch:
    batch.columns = list(map(lower_column, batch.columns))
    return batch


def lower_description(description: wire.Description) -> wire.Description:
    description.key = None if description.key is None else lower_numbers(description.key)
    return description


def lower_effects(effects: wire.Effects) -> wire.Effects:
    for output in effects.outputs:
        _lower_output(output)
        output.parents = lower_numbers(output.parents)
    for values in effects.values:
        values.keys, values.values = lower_numbers(values.keys), lower_column(values.values)
    for entries in effects.maps:
        entries.cleared, entries.keys = lower_numbers(entries.cleared), lower_numbers(entries.keys)
        entries.sub_keys, entries.values = lower_column(entries.sub_keys), lower_column(entries.values)
    for change in effects.holds:
        action = change.action
        change.action = bolt.HoldAction_Fail(action) if isinstance(action, wire.Error) else HOLD_ACTIONS[action]
    return effects


def lower_polled(polled: wire.Polled) -> wire.Polled:
    for chunk in polled.chunks:
        for output in chunk.outputs:
            _lower_output(output)
    resume = polled.resume
    polled.resume = spout.Resume_AfterUs(resume) if isinstance(resume, int) else RESUMES[resume]
    return polled


def lower_results(results: wire.Results) -> wire.Results:
    return wire.Results(lower_batch(results.rows), lower_numbers(results.groups))


def _lower_output(output: wire.Output) -> None:
    output.tuples, output.targets = lower_batch(output.tuples), lower_numbers(output.targets)
    output.ids = None if output.ids is None else lower_column(output.ids)


def _lower_bound(bound: wire.Bound | None) -> Any:
    if bound is None:
        return state.Bound_Unbounded()
    return (state.Bound_Included if bound.is_included else state.Bound_Excluded)(lower_column(bound.sub_key))
