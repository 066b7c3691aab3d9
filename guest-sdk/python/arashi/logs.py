"""Leads `print` and `logging` to the plugin's log."""

from __future__ import annotations

import io
import logging
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING

from .report import printable, with_traceback
from .wire import Level

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

Log = Callable[[Level, str], None]

# More than the host keeps of a line, so that it marks the cut.
MAX_LINE_BYTES = 8192
LEVELS = [(logging.ERROR, Level.ERROR), (logging.WARNING, Level.WARN), (logging.INFO, Level.INFO)]


class Lines(io.RawIOBase):
    name = "<log>"

    def __init__(self, log: Log, level: Level) -> None:
        self._log, self._level, self._unfinished = log, level, b""

    def writable(self) -> bool:
        return True

    def write(self, data: ReadableBuffer, /) -> int:
        data = bytes(data)
        *lines, rest = data.split(b"\n")
        for line in lines:
            self._unfinished += line[:MAX_LINE_BYTES]
            self.end_line()
        self._unfinished = (self._unfinished + rest)[:MAX_LINE_BYTES]
        return len(data)

    def end_line(self) -> None:
        line, self._unfinished = self._unfinished.rstrip(), b""
        if line:
            self._log(self._level, line.decode(errors="replace"))


class Handler(logging.Handler):
    def __init__(self, log: Log) -> None:
        super().__init__()
        self._log = log

    def emit(self, record: logging.LogRecord) -> None:
        level = next((level for least, level in LEVELS if record.levelno >= least), Level.DEBUG)
        try:
            message = record.getMessage()
        except Exception as error:
            message = f"cannot format the message {record.msg!r}: {error}"
        if record.exc_info and record.exc_info[1] is not None:
            message += f"\n{with_traceback(record.exc_info[1])}"
        self._log(level, printable(message))


def redirect(log: Log) -> list[Lines]:
    """Returns what stands behind stdout and stderr."""
    streams = [Lines(log, Level.INFO), Lines(log, Level.WARN)]
    sys.stdout, sys.stderr = (
        io.TextIOWrapper(lines, encoding="utf-8", errors="backslashreplace", write_through=True) for lines in streams
    )
    logging.basicConfig(level=logging.DEBUG, handlers=[Handler(log)], force=True)
    return streams
