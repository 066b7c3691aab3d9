"""Words for an exception. The standard `traceback` takes milliseconds for each, and shows the SDK's frames."""

import linecache
import re
from collections.abc import Iterator
from types import TracebackType
from typing import Any

from . import wire
from .errors import Error, Misuse

# The host keeps 4 KiB of a message, and the frames must fit too.
MAX_SUMMARY_CHARACTERS = 800
MAX_SOURCE_CHARACTERS = 160
MAX_FRAMES = 10
MAX_CAUSES = 2

HIDDEN_MODULES = ("arashi", "arashi_archive", "arashi_bindings", "arashi_component", "importlib", "_frozen_importlib")
# A build mounts each folder of Python's path under a number.
MOUNT = re.compile(r"^/\d+/")


def to_wire(error: BaseException) -> wire.Error:
    kind = error.kind if isinstance(error, Error) else wire.ErrorKind.INVALID
    if isinstance(error, Error) and not isinstance(error, Misuse):
        cause = "" if error.__cause__ is None else f"\nCaused by {with_traceback(error.__cause__)}"
        return wire.Error(kind, printable((_text(error) or type(error).__name__) + cause))
    return wire.Error(kind, with_traceback(error))


def with_traceback(error: BaseException) -> str:
    """The summary comes first, since lists show only a message's start."""
    parts = ["\n".join([_summary(error), *_traceback(error)])]
    for _ in range(MAX_CAUSES):
        cause = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
        if cause is None:
            break
        link = "Caused by" if cause is error.__cause__ else "While handling"
        parts.append("\n".join([f"{link} {_summary(cause)}", *_traceback(cause)]))
        error = cause
    return printable("\n".join(parts))


def printable(text: str) -> str:
    """The bindings trap on a lone surrogate."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def _text(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:
        return "(its `__str__` failed)"


def _summary(error: BaseException) -> str:
    text = (error.msg or "") if isinstance(error, SyntaxError) else _text(error)
    if len(text) > MAX_SUMMARY_CHARACTERS:
        text = text[:MAX_SUMMARY_CHARACTERS] + "…"
    if isinstance(error, Misuse):
        return text
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


def _traceback(error: BaseException) -> list[str]:
    frames = list(_frames(error.__traceback__))
    if isinstance(error, SyntaxError) and error.filename and error.lineno:
        frames.append((error.filename, error.lineno, "", {}))
    lines = ["Traceback (most recent call last):"] if frames else []
    left_out = range(MAX_FRAMES // 2, len(frames) - MAX_FRAMES // 2)
    for index, (file, number, function, scope) in enumerate(frames):
        if index not in left_out:
            lines.append(f'  File "{MOUNT.sub("", file)}", line {number}' + (function and f", in {function}"))
            if source := linecache.getline(file, number, scope).strip():
                lines.append(f"    {source[:MAX_SOURCE_CHARACTERS]}")
        elif index == left_out.start:
            lines.append(f"  [{len(left_out)} more]")
    return lines


def _frames(traceback: TracebackType | None) -> Iterator[tuple[str, int, str, dict[str, Any]]]:
    while traceback is not None:
        frame = traceback.tb_frame
        if str(frame.f_globals.get("__name__")).partition(".")[0] not in HIDDEN_MODULES:
            yield frame.f_code.co_filename, traceback.tb_lineno, frame.f_code.co_name, frame.f_globals
        traceback = traceback.tb_next
