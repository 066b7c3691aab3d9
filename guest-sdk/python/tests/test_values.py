import enum
import random
import struct
from dataclasses import dataclass, field, make_dataclass
from datetime import UTC, datetime, timedelta, timezone
from typing import Annotated, Literal, NamedTuple

import pytest

from arashi import Json, Key, Micros, Name, Row, from_micros, to_micros, wire
from arashi.data.columns import pack, unpack
from arashi.data.schema import Schema
from fake import Running, bolt, failures


def emitted(hint, *values):
    """What becomes of each value as the field `x`: its cell, or the error's first line."""
    record = make_dataclass("One", [("x", hint)])
    running = Running(bolt(int, lambda self, n, cx: self.out.emit(values[n]), out=lambda setup: setup.stream(record)))
    effects = running.execute([(n,) for n in range(len(values))])
    results = [row[0] for row in running.rows(effects)]
    for row, _, message in failures(effects):
        results.insert(row, message)
    return results


def test_columns_have_the_layout_of_the_wit():
    assert pack("text", ["é", None, "ab"], nullable=True) == wire.Column(b"\x05", [0, 2, 2, 4], "éab".encode())
    assert pack("int", [-2, 1], nullable=True) == wire.Column(b"", [], struct.pack("<qq", -2, 1))
    assert pack("bool", [True, *[None] * 7, False], nullable=True) == wire.Column(b"\x01\x01", [], b"\x01" + bytes(8))
    assert pack("bytes", [], nullable=False) == wire.Column(b"", [0], b"")


@pytest.mark.parametrize(
    ("kind", "samples"),
    [
        ("bool", [True, False]),
        ("int", [0, -(2**63), 2**63 - 1]),
        ("float", [-0.0, 5e-324, float("inf"), float("nan")]),
        ("text", ["", "\ufeffa", "\0", "🌪", "plain"]),
        ("bytes", [b"", bytes(range(256))]),
    ],
)
def test_any_cells_come_back(kind, samples):
    dice = random.Random(1)
    for _ in range(200):
        cells = dice.choices(dice.sample([*samples, None], 2), k=dice.randrange(20))
        assert repr(list(unpack(kind, pack(kind, cells, nullable=True)))) == repr(cells)


def test_an_unfit_value_fails_alone_and_names_its_field():
    place = "field `x` of stream `default`"
    assert emitted(int, -(2**63), 2**63, -(2**63) - 1, 2**63 - 1, 1.0, None, True) == [
        -(2**63),
        f"OverflowError: {place}: 9223372036854775808 does not fit in a signed 64-bit int",
        f"OverflowError: {place}: -9223372036854775809 does not fit in a signed 64-bit int",
        2**63 - 1,
        f"TypeError: {place}: it must be an int, not float",
        f"TypeError: {place}: it must be an int, not None; declare it with `| None` to allow that",
        1,
    ]
    for hint, value, reason in [
        (int, 10**5000, "the number does not fit"),
        (str, "a\ud800", "lone surrogate, U+D800, at index 1"),
        (str, b"a", "must be a str, not bytes"),
        (bytes, "a", "must be bytes, not str"),
        (bool, 1, "must be a bool, not int"),
        (float, "1", "must be a float, not str"),
        (float, 10**400, "too large"),
        (datetime, datetime(2030, 1, 1), "no time zone"),  # noqa: DTZ001
        (Json, {"a": "\udfff"}, "lone surrogate"),
        (Json, float("nan"), "not JSON compliant"),
        (Json, object(), "cannot hold a value of type object"),
        (list[int], [1, "2"], "key `[1]` must be a whole number, not text"),
        (Literal["a", "b"], "c", "must be one of `a`, `b`"),
    ]:
        [message] = emitted(hint, value)
        assert place in message
        assert reason in message


class Colour(enum.Enum):
    RED = "red"


class Loud(str):
    def __str__(self):
        return self.upper()


def test_near_types_are_converted():
    assert emitted(float, 2) == [2.0]
    assert emitted(bytes, bytearray(b"a"), memoryview(b"b")) == [b"a", b"b"]
    assert emitted(str | None, Loud("a"), None) == ["a", None]
    assert emitted(Colour, Colour.RED) == ["red"]
    assert emitted(Json, None, {"é": [2**63 - 1]}) == ["null", '{"é":[9223372036854775807]}']
    assert emitted(Json | None, None) == [None]
    assert emitted(datetime, datetime(1970, 1, 1, 9, 0, 0, 1, timezone(timedelta(hours=9)))) == [1]


def test_timestamps_keep_every_microsecond():
    first, last = (to_micros(it) for it in (datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)))
    assert (first, last) == (-62_135_596_800_000_000, 253_402_300_799_999_999)
    dice = random.Random(2)
    for micros in [first, last, -1, *(dice.randint(first, last) for _ in range(2000))]:
        assert to_micros(from_micros(micros)) == micros
    assert emitted(Micros, -(2**63)) == [-(2**63)]
    [(row, _, message)] = failures(Running(bolt(datetime, lambda *_: None)).execute([(last + 1,), (last,)]))
    assert row == 0
    assert "field `value`" in message
    assert "use `Micros`" in message


@dataclass(kw_only=True)
class Order:
    user: Key[Annotated[int, Name("user-id")]]
    type: str = "new"
    len: list[int] = field(default_factory=list)


def test_a_tuple_is_emitted_whole_or_by_its_fields():
    def execute(self, order, cx):
        self.out.emit(order)
        self.out.emit(user=2)
        with pytest.raises(TypeError, match="field `user-id` of stream `default` was given no value"):
            self.out.emit(type="old")
        with pytest.raises(TypeError, match="field `len`"):
            self.out.emit(3, "half", object())

    running = Running(bolt(Order, execute, out=lambda setup: setup.stream(Order)))
    assert [(it.name, it.type) for it in running.fields] == [("user-id", "int"), ("type", "text"), ("len", "json")]
    assert running.description.key == [0]
    effects = running.execute([(1, "a", "[7]")])
    assert (failures(effects), running.rows(effects)) == ([], [(1, "a", "[7]"), (2, "new", "[]")])


def test_an_odd_hint_is_refused_by_name():
    for hint in (complex, int | str, list[complex], timedelta):
        with pytest.raises(TypeError, match=r"`Odd.x`: `.*` is no field type"):
            Schema(make_dataclass("Odd", [("x", hint)]))


def test_a_row_is_read_by_name():
    class Part(NamedTuple):
        doc: dict[str, int]

    class Unwary(NamedTuple):
        at: datetime

    seen = []
    given = [wire.Field("at", "timestamp", True), wire.Field("doc", "json", False)]
    probe = bolt(Row, lambda self, row, cx: seen.extend([dict(row), row.parse(Part)]) or row.parse(Unwary))
    effects = Running(probe, given=given).execute([(0, '{"a":1}')])
    assert seen == [{"at": from_micros(0), "doc": {"a": 1}}, Part({"a": 1})]
    assert failures(effects) == [(0, "FATAL", "the field `at` may be null, so the plugin must read it with `| None`")]
