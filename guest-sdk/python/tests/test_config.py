from __future__ import annotations

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Literal, NamedTuple, TypedDict

import pytest

from arashi import Fatal
from arashi.data.values import value_type
from fake import Running, bolt


@dataclass
class Rule:
    max_size: int
    inner: Rule | None = None


@dataclass
class Config:
    rules: list[Rule]
    note: str | None
    mode: Literal["a", "b"] = "a"
    share: float = 0.5
    wait: timedelta = timedelta(0)
    limits: dict[int, bool] = field(default_factory=dict)


def read(config):
    return Running(bolt(None, None, config=lambda setup: setup.config(Config)), config).driver.export.config


def test_config_is_typed():
    given = {"rules": [{"max-size": 1, "inner": {"max-size": 2}}], "share": 1, "wait": "1.5m", "limits": {"7": True}}
    assert read(given) == Config([Rule(1, Rule(2))], None, "a", 1.0, timedelta(seconds=90), {7: True})


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({}, "key `rules` is missing"),
        ({"rulez": []}, "unknown key `rulez`; the keys are `rules`, `note`, `mode`, `share`, `wait`, `limits`"),
        ({"rules": [{"max_size": 1}]}, "unknown key `rules[0].max_size`; the keys are `max-size`, `inner`"),
        ({"rules": [{"max-size": "secret"}]}, "key `rules[0].max-size` must be a whole number, not text"),
        ({"rules": [{"max-size": True}]}, "key `rules[0].max-size` must be a whole number, not true or false"),
        ({"rules": [], "mode": "secret"}, "key `mode` must be one of `a`, `b`"),
        ({"rules": [], "wait": "soon"}, "key `wait` must be a duration such as 500ms, 10s, 5m, 1h or 7d"),
        ({"rules": [], "limits": {"x": True}}, "key `limits.x` must be a whole number"),
    ],
)
def test_an_error_names_the_key_and_no_value(config, message):
    with pytest.raises(Fatal) as raised:
        read(config)
    assert str(raised.value) == message


def test_unread_config_is_refused():
    with pytest.raises(Fatal, match="unknown key `size`; this export takes no config"):
        Running(bolt(None, None), {"size": 1})


class Point(NamedTuple):
    x: int
    y: float


class Extra(TypedDict):
    pair: tuple[str, int | str]


@dataclass
class Visit:
    at: datetime
    path: list[Point]
    tags: set[str]
    photo: bytes
    extra: Extra
    rule: Rule


def test_typed_json_comes_back_as_it_was():
    visit = Visit(datetime.max.replace(tzinfo=UTC), [Point(1, 2.5)], {"a"}, b"\xff", {"pair": ("a", "b")}, Rule(1))
    of = value_type(Visit)
    assert of.load(of.store(visit, "it"), "it") == visit
    assert value_type(Rule).load('{"max_size":1,"newer":true}', "it") == Rule(1)
