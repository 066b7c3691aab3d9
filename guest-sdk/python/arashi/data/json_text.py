"""Python values as JSON text."""

import json
from base64 import b64encode
from collections import deque
from collections.abc import Mapping
from datetime import date, timedelta
from enum import Enum

from .hints import is_record, members


def check_unicode(text: str) -> str:
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError as error:
            raise ValueError(
                f"it has a lone surrogate, U+{ord(text[error.start]):04X}, at index {error.start}, which is not text; "
                "decode with `errors='replace'`, or use bytes"
            ) from None
    return text


def _plain(value: object) -> object:
    if is_record(type(value)):
        return {member.name: getattr(value, member.attribute) for member in members(type(value))}  # type: ignore[arg-type]
    match value:
        case Enum():
            return value.value
        case date():
            return value.isoformat()
        case timedelta():
            return value.total_seconds()
        case bytes() | bytearray():
            return b64encode(value).decode()
        case set() | frozenset() | deque():
            return list(value)
        case Mapping():
            return dict(value)
    raise TypeError(f"JSON cannot hold a value of type {type(value).__name__}")


_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"), default=_plain).encode
parse = json.JSONDecoder().decode


def write(value: object) -> str:
    return check_unicode(_encode(value))
