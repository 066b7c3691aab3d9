"""Between the SDK's records and the generated bindings, which insist on their own classes for a variant's cases."""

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
    get_entries = staticmethod(state.get_entries)
    lookup = staticmethod(state.lookup)
    add = staticmethod(metrics.add)
    set = staticmethod(metrics.set)
    observe = staticmethod(metrics.observe)

    def log(self, level: wire.Level, message: str) -> None:
        host.log(LEVELS[level], message)

    def scan_entries(
        self, index: int, key: int, start: wire.Bound | None, end: wire.Bound | None, limit: int, /
    ) -> wire.Entries:
        entries: wire.Entries = state.scan_entries(index, key, _bound(start), _bound(end), limit)
        return entries

    def send(self, request: wire.Request) -> wire.Response | wire.Error:
        try:
            response: wire.Response = http.send(request)
        except Err as error:
            return wire.Error(wire.ErrorKind(error.value.kind.value), error.value.message)
        return response


def _bound(bound: wire.Bound | None) -> Any:
    if bound is None:
        return state.Bound_Unbounded()
    return (state.Bound_Included if bound.is_included else state.Bound_Excluded)(bound.sub_key)


def call_from(call: Any) -> wire.Call:
    event = EVENTS[type(call.event)]
    contents = {event: call.event.value} if hasattr(call.event, "value") else {}
    return wire.Call(event, call.keys, call.now, call.watermark, call.epoch, call.output_budget, **contents)


def lower_effects(effects: wire.Effects) -> wire.Effects:
    for change in effects.holds:
        action = change.action
        change.action = bolt.HoldAction_Fail(action) if isinstance(action, wire.Error) else HOLD_ACTIONS[action]
    return effects


def lower_polled(polled: wire.Polled) -> wire.Polled:
    resume = polled.resume
    polled.resume = spout.Resume_AfterMs(resume) if isinstance(resume, int) else RESUMES[resume]
    return polled
