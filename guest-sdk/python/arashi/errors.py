"""Errors, each of a kind that tells the host what to do next."""

from typing import ClassVar

from .wire import ErrorKind


class Error(Exception):
    """The base of the four kinds. Any other exception counts as `Invalid`, and is reported with its traceback."""

    kind: ClassVar[ErrorKind] = ErrorKind.INVALID


class Invalid(Error):
    """This tuple can never succeed. It becomes a dead letter at once."""


class Retry(Error):
    """It may succeed next time. Spends one of the topology's `max-attempts`."""

    kind = ErrorKind.RETRY


class Unavailable(Error):
    """Something outside is down. The host waits and tries again, spending no attempt."""

    kind = ErrorKind.UNAVAILABLE


class Fatal(Error):
    """Nothing can succeed. The topology halts."""

    kind = ErrorKind.FATAL


class Misuse(Fatal):
    """The plugin asked for what no input would make possible. It is reported with its traceback."""
