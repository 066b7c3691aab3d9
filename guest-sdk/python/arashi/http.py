"""Requests to the hosts that the topology grants to the plugin.

A request is not part of a tuple's transaction: if the tuple is executed again, it is sent again.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypedDict, Unpack

from . import wire
from .data import json_text
from .errors import Fatal, Invalid, Retry, Unavailable
from .host import host
from .times import to_millis

ERRORS = {error.kind.value: error for error in (Invalid, Retry, Unavailable, Fatal)}


class Options(TypedDict, total=False):
    headers: Mapping[str, str] | Iterable[tuple[str, str]]
    body: bytes | str
    json: object
    """In place of `body`. It sets the content type too."""
    timeout: timedelta | float | None
    """For the whole exchange, in seconds if a number. The host has a default and a limit."""


@dataclass(frozen=True)
class Response:
    status: int
    headers: dict[str, str]
    """Names are in lower case. The values of a repeated header are joined by commas."""
    body: bytes

    @property
    def text(self) -> str:
        """The body as UTF-8."""
        return self.body.decode()

    def json(self) -> Any:
        return json_text.parse(self.text)

    def raise_for_status(self) -> None:
        """Unless the status is 2xx, raises the kind of error that suits it."""
        message = f"the server answered with status {self.status}"
        if self.status in (429, 502, 503, 504):
            raise Unavailable(message)
        if self.status == 408 or self.status >= 500:
            raise Retry(message)
        if not 200 <= self.status < 300:
            raise Invalid(message)


def request(method: str, url: str, **options: Unpack[Options]) -> Response:
    """Waits for the whole response, following redirects. Any status is a response.

    Raises `Unavailable` if the host cannot be reached, `Retry` if it does not answer in time, and `Invalid` for a
    request that is malformed, too large or not granted.
    """
    if unknown := options.keys() - Options.__annotations__.keys():
        raise TypeError(f"a request has no option `{min(unknown)}`; it has {', '.join(Options.__annotations__)}")
    given = options.get("headers", ())
    pairs = given.items() if isinstance(given, Mapping) else given
    headers = [wire.Header(_text("a header's name", name), _text(f"header `{name}`", value)) for name, value in pairs]
    body = options.get("body", b"")
    if "json" in options:
        if "body" in options:
            raise TypeError("a request has either `body` or `json`")
        body = json_text.write(options["json"])
        if not any(header.name.lower() == "content-type" for header in headers):
            headers.append(wire.Header("content-type", "application/json"))
    body = body.encode() if isinstance(body, str) else bytes(memoryview(body))
    timeout = options.get("timeout")
    timeout_ms = None if timeout is None else to_millis(timeout, wire.MAX_U32)

    answer = host().send(wire.Request(_text("the method", method), _text("the URL", url), headers, body, timeout_ms))
    if isinstance(answer, wire.Error):
        raise ERRORS[answer.kind.value](answer.message)
    joined: dict[str, str] = {}
    for header in answer.headers:
        joined[header.name] = f"{joined[header.name]}, {header.value}" if header.name in joined else header.value
    return Response(answer.status, joined, answer.body)


def get(url: str, **options: Unpack[Options]) -> Response:
    return request("GET", url, **options)


def post(url: str, **options: Unpack[Options]) -> Response:
    return request("POST", url, **options)


def _text(what: str, value: object) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{what} must be a str, not {type(value).__name__}")
    try:
        return json_text.check_unicode(value)
    except ValueError as error:
        raise ValueError(f"{what}: {error}") from None
