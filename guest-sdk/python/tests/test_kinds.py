from datetime import timedelta
from typing import Generic, TypeVar

import pytest

from arashi import (
    Aggregator,
    Bolt,
    Combiner,
    Fatal,
    Invalid,
    Next,
    Reducer,
    Sink,
    Spout,
    WindowBolt,
    from_micros,
    wire,
)
from arashi.data.columns import unpack
from fake import Running, batch, bolt, cells, column, failures

T = TypeVar("T")


def test_types_come_through_generic_bases_and_must_be_given():
    class Passing(Bolt[T], Generic[T]):
        def execute(self, input, cx):
            pass

    class Middle(Passing[bytes]):
        pass

    class Leaf(Middle):
        pass

    assert Running(Leaf).fields == [wire.Field("value", "bytes", False)]
    with pytest.raises(Fatal, match=r"`Passing` must give its types, as in `class Passing\(Bolt\[Input\]\)`"):
        Running(Passing)
    with pytest.raises(Fatal, match="`Idle` is a Reducer, so it needs `init` and `reduce`"):
        Running(type("Idle", (Reducer,), {}))


def test_a_method_that_could_never_work_is_refused():
    async def waiting(self, input, cx):
        pass

    def yielding(self, input, cx):
        yield input

    for methods, reason in [
        ({"execute": waiting}, "`Odd.execute` cannot be `async`"),
        ({"execute": yielding}, "`Odd.execute` cannot be `async` or use `yield`"),
        ({"execute": lambda self, input: None}, r"`Odd.execute` must take \(self, input, cx\)"),
        ({"__init__": lambda self: None}, r"`Odd.__init__` must take \(self, setup\)"),
    ]:
        with pytest.raises(Fatal, match=reason):
            Running(type("Odd", (bolt(int, None),), methods))


def test_keys_ticks_and_calling_again():
    class Ticking(Bolt[str]):
        def __init__(self, setup):
            self.count = setup.value("count", int, expires_after=timedelta(microseconds=1001), version=2)
            self.out = setup.stream(str)
            setup.skip("finish_key")

        def execute(self, input, cx):
            cx.call_again()

        def tick_key(self, cx):
            self.out.emit(cx.key(str) * self.count.take())

        def tick(self, cx):
            cx.call_again()
            self.count.get()

        def finish_key(self, cx):
            raise AssertionError

        def finish(self, cx):
            cx.call_again()

    running = Running(Ticking)
    assert running.description.features == ["tick-keys"]
    assert running.description.states == [wire.StateSchema("count", "int", None, 2, 2)]
    effects = running.call("tick-keys", ["a", "b"], stored={"a": 1, "b": 2})
    assert running.rows(effects) == [("a",), ("bb",)]
    assert list(unpack("int", effects.values[0].values)) == [None, None]
    tick = running.call("tick")
    assert "there is none here" in failures(tick)[0][2]
    assert (tick.again, running.call("finish").again) == (False, True)
    assert failures(running.execute([("a",)])) == [(0, "FATAL", "only `tick` and `finish` can be called again")]


def test_a_batch_is_seen_first_and_may_not_emit(host):
    class Pricing(Bolt[str]):
        def __init__(self, setup):
            self.prices, self.out = setup.lookup("prices", str, int), setup.stream(int | None)

        def before_batch(self, batch, cx):
            assert list(batch) == batch.column("value")
            self.found = self.prices.get_many(batch)
            if batch.buffers("value").data == b"emit":
                self.out.emit(0)

        def execute(self, input, cx):
            self.out.emit(self.found[cx.row])

    host.table, running = {"tea": 3}, Running(Pricing)
    with pytest.raises(Fatal, match="emitted a tuple in `before_batch`"):
        running.execute([("emit",)])
    assert running.rows(running.execute([("ice",), ("tea",)])) == [(None,), (3,)]
    assert host.requests == [1, 2]


def test_declaring_late_is_refused():
    probe = bolt(int, lambda self, *_: self.setup.stream(int), setup=lambda setup: setup)
    assert "only in `__init__`" in failures(Running(probe).execute([(0,)]))[0][2]


def test_a_window_that_cannot_be_read_spares_the_next():
    class Summing(WindowBolt[list[int]]):
        def __init__(self, setup):
            self.out = setup.stream(int)

        def execute(self, window, cx):
            assert (window.start, window.time(1), window.input(0).component) == (*map(from_micros, (5, 8)), "source")
            self.out.emit(sum(map(sum, window.tuples)))

    running = Running(Summing)
    rows = batch(running.fields, [("null",), ("[1]",), ("[2]",), ("[3]",)])
    windows = wire.Windows([wire.Window(0, 5, 2), wire.Window(5, 10, 2)], rows, [0] * 4, [1, 2, 7, 8])
    effects = running.call("windows", windows=windows)
    assert ([it.row for it in effects.failures], running.rows(effects)) == ([0], [(5,)])


class Counting(Spout[int]):
    def __init__(self, setup):
        self.out, self.heard = setup.stream(int), []

    def partitions(self, task):
        return list("abcd")

    def next(self, poll):
        if poll.partition == "d":
            return Next.after(0.0105) if poll.position else Next.NEVER
        self.out.emit(poll.max_rows)
        self.out.with_id("last").emit(poll.position)
        poll.position += 1
        return Next.NEVER

    def ack(self, partition, id):
        self.heard.append(id)


def test_a_spout_shares_its_partitions_and_reports_only_news(host):
    running = Running(Counting, index=1, count=2)
    spout = running.driver
    assert spout.resume([wire.Position("b", b"7"), wire.Position("d", b"1")]) == ["b", "d"]
    polled = spout.next(9)
    [chunk] = polled.chunks
    assert (chunk.partition, chunk.position, running.rows(chunk), polled.resume) == ("b", b"8", [(5,), (7,)], 10_500)
    assert list(unpack("bytes", chunk.outputs[0].ids)) == [b"", b"last"]
    host.nanos = 10_000_001
    assert spout.next(9) == wire.Polled([], 500)
    spout.settle([wire.Verdict("b", chunk.outputs[0].ids, None)])
    assert spout.export.heard == [b"last"]
    assert spout.resume([]) == ["b", "d"]
    assert spout.next(9).resume == "never"
    with pytest.raises(Fatal, match="position of partition `b`: it must be a whole number, not text"):
        spout.resume([wire.Position("b", b'"7"')])


def fold(cls, before, groups, numbers):
    running = Running(cls)
    return running.driver.add(before, groups, batch(running.fields, [(n,) for n in numbers]))


def results(cls, accumulators):
    running = Running(cls)
    found = running.driver.result(accumulators)
    return list(zip(found.groups, cells(running.description.streams[0].fields, found.rows), strict=True))


def test_a_combiners_zero_is_never_combined():
    class Least(Combiner[int, int]):
        def init(self, input):
            return input

        def combine(self, left, right):
            return min(left, right)

        def zero(self):
            return -1

    empty = column("bytes", [None] * 3)
    added = fold(Least, fold(Least, empty, [0, 2], [5, 4]), [0], [7])
    assert results(Least, added) == [(0, (5,)), (1, (-1,)), (2, (4,))]
    assert results(Least, Running(Least).driver.merge(empty, [1, 0, 1], added)) == [(0, (-1,)), (1, (4,)), (2, (-1,))]


def test_a_general_aggregator():
    class Distinct(Aggregator[int, set[int]]):
        many_rows = True

        def __init__(self, setup):
            self.out = setup.stream(int)

        def init(self):
            return set()

        def add(self, seen, n):
            return seen | {n} if n else None

        def complete(self, seen):
            for n in sorted(seen):
                self.out.emit(n)

    assert Running(Distinct).description.features == ["many-rows"]
    assert results(Distinct, fold(Distinct, column("bytes", [None] * 2), [1] * 3, [2, 1, 2])) == [(1, (1,)), (1, (2,))]
    with pytest.raises(Fatal, match="`add` must return the accumulator"):
        fold(Distinct, column("bytes", [None]), [0], [0])
    with pytest.raises(Fatal, match="give the state a new name"):
        results(Distinct, column("bytes", [b"\x07"]))


def test_a_sink_numbers_its_tuples_and_flushes_once():
    log = []

    class Keeping(Sink[str]):
        def write(self, text, delivery):
            if not text:
                raise Invalid("empty")
            log.append((delivery.series, delivery.number, text))

        def flush(self):
            log.append("flushed")

    running = Running(Keeping)
    effects = running.driver.deliver(0, batch(running.fields, [("a",), ("",), ("b",)]), wire.DeliveryId("s", 7))
    assert (effects.consumed, failures(effects)) == (3, [(1, "INVALID", "empty")])
    assert log == [("s", 7, "a"), ("s", 9, "b"), "flushed"]
