"""Stands in for the host, so that the SDK's logic runs under an ordinary Python."""

import json

from arashi import Bolt, exports, wire
from arashi.data.columns import pack, unpack


class FakeHost:
    """Its one map state has int sub-keys and values, for each row of a call's distinct keys."""

    def __init__(self):
        self.maps = {}
        self.pages = []
        self.table = {}
        self.measured = []
        self.requests = []
        self.answer = wire.Response(200, [], b"")
        self.nanos = 0

    def monotonic_ns(self):
        return self.nanos

    def get_entries(self, state, keys, sub_keys):
        found = [self.maps.get(key, {}).get(it) for key, it in zip(keys, unpack("int", sub_keys), strict=True)]
        return column("int", found)

    def scan_entries(self, state, key, start, end, limit):
        def within(bound, sign, sub_key):
            if bound is None:
                return True
            [at] = unpack("int", bound.sub_key)
            return sign * (sub_key - at) >= (0 if bound.is_included else 1)

        stored = self.maps.get(key, {})
        found = [it for it in sorted(stored) if within(start, 1, it) and within(end, -1, it)]
        page = found[:limit]
        self.pages.append(limit)
        values = column("int", [stored[it] for it in page])
        return wire.Entries(len(page), column("int", page), values, len(found) >= limit)

    def lookup(self, index, keys):
        self.requests.append(keys.rows)
        return column("int", [self.table.get(key) for key in unpack("text", keys.columns[0])])

    def send(self, request):
        self.requests.append(request)
        return self.answer

    def add(self, name, amount):
        self.measured.append(("add", name, amount))

    def set(self, name, value):
        self.measured.append(("set", name, value))

    def observe(self, name, values):
        self.measured.append(("observe", name, values))


def column(kind, cells):
    return pack(kind, cells, nullable=True)


def batch(fields, rows):
    return wire.Batch(len(rows), [column(it.type, [row[index] for row in rows]) for index, it in enumerate(fields)])


def cells(fields, tuples):
    columns = [list(unpack(field.type, it)) for field, it in zip(fields, tuples.columns, strict=True)]
    assert all(len(it) == tuples.rows for it in columns)
    return list(zip(*columns, strict=True))


class Running:
    """One open task. Its key, if it has one, is its first field."""

    def __init__(self, cls, config=None, *, given=None, index=0, count=1, subscribers=()):
        config = json.dumps(config or {})
        exports.driver_of(cls).check(cls)
        self.driver = exports.driver_of(cls)(cls, config)
        self.description = self.driver.setup._description
        self.fields = given or self.description.reads or []
        inputs = [wire.Subscription("source", "default", self.fields)]
        self.driver.open(wire.Task("t", "c", index, count, config, inputs, list(subscribers), self.fields[:1]))

    def execute(self, rows, *, stored=None, budget=1 << 20, first_id=100):
        tuples = wire.Tuples(0, batch(self.fields, rows), [], first_id)
        return self.call("tuples", [row[0] for row in rows if row], stored=stored, budget=budget, tuples=tuples)

    def call(self, event, keys=None, *, stored=None, budget=1 << 20, **contents):
        """`stored` has the cell of every value state for each key."""
        if keys is not None and (self.description.states or self.description.features):
            distinct = list(dict.fromkeys(keys))
            values = [column(it.type, [(stored or {}).get(key) for key in distinct]) for it in self.description.states]
            keys = wire.Keys(batch(self.fields[:1], [(it,) for it in distinct]), [*map(distinct.index, keys)], values)
        else:
            keys = None
        return self.driver.execute(wire.Call(event, keys, 0, None, 1, budget, **contents))

    def rows(self, effects, stream=0):
        outputs = [output for output in effects.outputs if output.stream == stream]
        return [row for output in outputs for row in cells(self.description.streams[stream].fields, output.tuples)]


def bolt(reads, execute, **handles):
    """Each of `handles` asks `Setup` for an attribute of that name."""

    class Probe(Bolt[reads]):
        def __init__(self, setup):
            for name, ask in handles.items():
                setattr(self, name, ask(setup))

        def execute(self, input, cx):
            execute(self, input, cx)

    return Probe


def failures(effects):
    return [(it.row, it.error.kind.name, it.error.message.splitlines()[0]) for it in effects.failures]
