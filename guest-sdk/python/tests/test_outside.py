import logging
import sys

import pytest

from arashi import Counter, Gauge, Histogram, Invalid, Retry, Unavailable, http, logs, metrics, report, wire
from fake import Running, bolt


def message_of(execute):
    effects = Running(bolt(int, execute, out=lambda setup: setup.stream(int))).execute([(0,)])
    return effects.failures[0].error.message


def test_a_traceback_has_the_authors_frames_alone():
    def execute(self, n, cx):
        self.out.emit("seven")

    assert message_of(execute).splitlines()[-2:] == [
        f'  File "{__file__}", line {execute.__code__.co_firstlineno + 1}, in execute',
        '    self.out.emit("seven")',
    ]
    assert "/arashi/" not in message_of(execute).replace(__file__, "").split("fake.py")[1]


def test_any_exception_makes_a_short_message_that_can_cross():
    class Unprintable(Exception):
        def __str__(self):
            raise ValueError

    def endless(*_):
        endless()

    def chained(*_):
        try:
            int("x")
        except ValueError as error:
            raise Invalid("bad \ud800") from error

    def raising(error):
        def execute(*_):
            raise error

        return execute

    assert "more]" in message_of(endless)
    assert message_of(chained).startswith("bad \\ud800\nCaused by ValueError: invalid literal")
    assert message_of(raising(SystemExit(3))).startswith("SystemExit: 3\n")
    for execute in (endless, raising(Unprintable()), raising(ValueError("x" * 10**6))):
        assert len(message_of(execute).encode()) < 4096


def test_a_syntax_error_has_its_line():
    with pytest.raises(SyntaxError) as raised:
        compile("\ndef", "/1/plugin.py", "exec")
    assert report.with_traceback(raised.value).endswith('File "plugin.py", line 2')


def test_print_and_logging_reach_the_log(monkeypatch):
    for name in ("stdout", "stderr"):
        monkeypatch.setattr(sys, name, getattr(sys, name))
    monkeypatch.setattr(logging.root, "handlers", [])
    monkeypatch.setattr(logging.root, "level", logging.root.level)
    said = []
    stdout, _ = logs.redirect(lambda level, message: said.append((level.name, message)))
    print("one", "é\ud800\ntwo", end="")
    print("oops", file=sys.stderr)
    logging.getLogger("plugin").debug("%d", 5)
    logging.getLogger("plugin").critical("%d", "five")
    stdout.end_line()
    print("x" * 100_000)
    assert said[:3] == [("INFO", "one é\\ud800"), ("WARN", "oops"), ("DEBUG", "5")]
    assert said[3][0] == "ERROR"
    assert said[3][1].startswith("cannot format the message '%d'")
    assert said[4:] == [("INFO", "two"), ("INFO", "x" * logs.MAX_LINE_BYTES)]


def test_metrics_wait_for_the_end_of_the_call(host):
    for amount in (1, -5, 2):
        Counter("c").add(amount)
        Gauge("g").set(amount)
    for value in range(metrics.MAX_OBSERVATIONS + 1):
        Histogram("h").observe(value)
    assert host.measured == [("add", "c", -5.0), ("observe", "h", list(range(metrics.MAX_OBSERVATIONS)))]
    metrics.flush()
    metrics.flush()
    assert host.measured[2:] == [("add", "c", 3.0), ("set", "g", 2.0), ("observe", "h", [metrics.MAX_OBSERVATIONS])]


def test_a_request_and_its_response(host):
    host.answer = wire.Response(200, [wire.Header("vary", "a"), wire.Header("vary", "b")], b'{"n":1}')
    response = http.post("http://shop", json=["é"], timeout=0.5)
    assert (response.headers, response.json()) == ({"vary": "a, b"}, {"n": 1})
    content_type = wire.Header("content-type", "application/json")
    assert host.requests == [wire.Request("POST", "http://shop", [content_type], '["é"]'.encode(), 500)]
    for options in ({"headers": {"n": 1}}, {"body": 5}, {"data": b""}, {"headers": {"n": "\ud800"}}):
        with pytest.raises((TypeError, ValueError)):
            http.get("http://shop", **options)
    assert len(host.requests) == 1


def test_a_failed_request_has_a_kind(host):
    host.answer = wire.Error(wire.ErrorKind.UNAVAILABLE, "refused")
    with pytest.raises(Unavailable, match="refused"):
        http.get("http://shop")
    http.Response(204, {}, b"").raise_for_status()
    for status, kind in [(404, Invalid), (500, Retry), (429, Unavailable), (503, Unavailable)]:
        with pytest.raises(kind):
            http.Response(status, {}, b"").raise_for_status()
