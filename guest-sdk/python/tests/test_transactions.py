import copy
import random
from dataclasses import dataclass

import pytest

from arashi import Fatal, Invalid, Key, Micros, Retry, Timer, Unavailable, wire
from arashi.data.columns import unpack
from fake import Running, bolt, failures


@dataclass
class Item:
    key: Key[int]
    seed: int


@dataclass
class Seen:
    what: str


class Model:
    """State as plain values, with the calls of the real handles."""

    def __init__(self, value, entries):
        self.value, self.entries = value, entries

    def get(self):
        return self.value

    def set(self, value):
        self.value = value

    def items(self, start, end, *, inclusive):
        while later := [it for it in self.entries if start <= it < end + inclusive]:
            start = min(later) + 1
            yield start - 1, self.entries[start - 1]


def play(seed, value, entries, items, remove, say, set_timer):
    """The same random steps, for the SDK and for the model. Returns whether the item is to fail."""
    dice = random.Random(seed)
    for _ in range(dice.randrange(8)):
        a, b, step = dice.randrange(60), dice.randrange(60), dice.randrange(20)
        if step < 3:
            value.set(a if a > 10 else None)
        elif step < 9:
            entries[a] = b
        elif step < 12:
            remove(a)
        elif step < 13:
            entries.clear()
        elif step < 14:
            set_timer(a)
        elif step < 17:
            say(f"{value.get()} {entries.get(a)} {b in entries}")
        else:
            for sub_key, found in items(min(a, b), max(a, b), inclusive=step == 19):
                say(f"{sub_key}={found}")
                if dice.random() < 0.2:
                    remove(sub_key + 1)
                    entries[sub_key + dice.randrange(-2, 4)] = a
    return dice.random() < 0.3


def execute(self, item, cx):
    def set_timer(at):
        self.timers.set(Timer.event(Micros(at)))

    if play(item.seed, self.value, self.map, self.map.items, self.map.__delitem__, self.out.emit, set_timer):
        raise Invalid("no")


PLAYER = bolt(
    Item,
    execute,
    value=lambda setup: setup.value("value", int),
    map=lambda setup: setup.map("map", int, int),
    timers=lambda setup: setup.timers(),
    out=lambda setup: setup.stream(Seen),
)


def expect(rows, models):
    said, timers, failed = [], [], []
    for item, (key, seed) in enumerate(rows):
        model, lines, times = copy.deepcopy(models[key]), [], []
        remove = lambda sub_key, model=model: model.entries.pop(sub_key, None)  # noqa: E731
        if play(seed, model, model.entries, model.items, remove, lines.append, times.append):
            failed.append(item)
        else:
            models[key] = model
            said += [(item, line) for line in lines]
            timers += [(key, at) for at in times]
    return said, timers, failed


def test_a_failed_item_has_no_other_effect(host):
    dice, running = random.Random(3), Running(PLAYER)
    for _ in range(300):
        host.maps = {key: {it: it for it in dice.sample(range(60), dice.randrange(50))} for key in range(3)}
        values = {key: dice.choice([None, 5]) for key in range(3)}
        models = {key: Model(values[key], dict(host.maps[key])) for key in range(3)}
        rows = [(key, dice.getrandbits(32)) for key in [0, 1, 2, *dice.choices(range(3), k=dice.randrange(8))]]
        said, timers, failed = expect(rows, models)

        effects = running.execute(rows, stored=values)
        assert (effects.consumed, [it.row for it in effects.failures]) == (len(rows), failed)
        parents = [parent for output in effects.outputs for parent in output.parents]
        assert list(zip(parents, [what for (what,) in running.rows(effects)], strict=True)) == said
        assert [(it.key, it.timer.at) for it in effects.timers] == timers
        written = set()
        for writes in effects.values:
            written.update(writes.keys)
            values.update(zip(writes.keys, unpack("int", writes.values), strict=True))
        for writes in effects.maps:
            written.update(writes.keys, writes.cleared)
            host.maps.update({key: {} for key in writes.cleared})
            for key, sub_key, value in zip(
                writes.keys, unpack("int", writes.sub_keys), unpack("int", writes.values), strict=True
            ):
                host.maps[key][sub_key] = value
        assert written <= {key for item, (key, _) in enumerate(rows) if item not in failed}
        for key, model in models.items():
            assert values[key] == model.value
            assert {sub_key: it for sub_key, it in host.maps[key].items() if it is not None} == model.entries


@pytest.mark.parametrize("error", [Retry, Unavailable, Fatal])
def test_any_other_kind_ends_the_call(error):
    def execute(self, n, cx):
        self.out.emit(n)
        if n == 1:
            raise error("no")

    running = Running(bolt(int, execute, out=lambda setup: setup.stream(int)))
    effects = running.execute([(0,), (1,), (2,)])
    assert (effects.consumed, running.rows(effects)) == (2, [(0,)])
    assert failures(effects) == [(1, error.__name__.upper(), "no")]


@pytest.mark.parametrize(("text", "consumed"), [("a" * 92, 10), ("é" * 46, 10), ("a" * 5000, 1)])
def test_a_call_stops_once_its_bytes_reach_the_budget(text, consumed):
    running = Running(bolt(None, lambda self, _, cx: self.out.emit(text), out=lambda setup: setup.stream(str)))
    effects = running.execute([()] * 100, budget=1000)
    assert effects.consumed == len(running.rows(effects)) == consumed


def test_failures_spend_the_budget_too():
    assert Running(bolt(int, lambda *_: 1 / 0)).execute([(0,)] * 1000, budget=1000).consumed < 20


def test_a_tuple_that_was_held_and_failed_is_forgotten():
    def execute(self, n, cx):
        self.held.append(self.holder.hold())
        self.out.unanchored().emit(n)
        if n == 1:
            raise Invalid("no")
        if n == 2:
            self.out.anchored(self.held).emit(9)
            for held in self.held:
                held.ack()

    handles = {"held": lambda _: [], "holder": lambda setup: setup.holder(), "out": lambda setup: setup.stream(int)}
    effects = Running(bolt(int, execute, **handles)).execute([(0,), (1,), (2,)])
    assert [(it.tuple, it.action) for it in effects.holds] == [(100, "hold"), (102, "hold"), (100, "ack"), (102, "ack")]
    assert effects.outputs[0].anchors == [wire.Anchors(0, []), wire.Anchors(1, []), wire.Anchors(2, [100, 102])]


def test_targets_stay_level_with_rows():
    def execute(self, n, cx):
        self.out.to(self.out.subscribers[0].tasks[n]).emit("wrong" if n == 1 else n)
        assert n != 2

    subscribers = [wire.Subscriber(0, "next", 10, 4)]
    running = Running(bolt(int, execute, out=lambda setup: setup.direct_stream(int)), subscribers=subscribers)
    effects = running.execute([(0,), (1,), (2,), (3,)])
    assert (running.rows(effects), effects.outputs[0].targets) == ([(0,), (3,)], [10, 13])


def test_state_holds_copies():
    def execute(self, _, cx):
        self.value.get().append(2)
        self.out.emit(self.value.get())

    handles = {"value": lambda setup: setup.value("v", list[int]), "out": lambda setup: setup.stream(list[int])}
    running = Running(bolt(int, execute, **handles))
    effects = running.execute([(0,), (1,)], stored={0: "[1]", 1: '["older"]'})
    assert (running.rows(effects), effects.values) == ([("[1]",)], [])
    [(row, kind, message)] = failures(effects)
    assert (row, kind) == (1, "FATAL")
    assert "no longer fits" in message


def test_scans_read_small_pages_first_and_end_with_their_item(host):
    def execute(self, n, cx):
        self.scans.append(iter(self.map))
        assert sum(self.scans[0]) == sum(range(4000))

    host.maps = {0: dict.fromkeys(range(4000), 0)}
    probe = bolt(int, execute, scans=lambda _: [], map=lambda setup: setup.map("m", int, int))
    assert failures(Running(probe).execute([(0,)])) == []
    assert host.pages == [16, 32, 64, 128, 256, 512, 1024, 1024, 1024]

    def lazily(self, n, cx):
        self.scans.append(iter(self.map))
        next(self.scans[0])

    probe = bolt(int, lazily, scans=lambda _: [], map=lambda setup: setup.map("m", int, int))
    expected = (1, "FATAL", "a scan of state `m` cannot outlast the tuple that began it")
    assert failures(Running(probe).execute([(0,), (1,)])) == [expected]
