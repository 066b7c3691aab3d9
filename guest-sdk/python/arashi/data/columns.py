"""Cells to columns and back. Every loop over rows runs in C, unless some are null."""

from array import array
from collections.abc import Iterable, Sequence
from itertools import accumulate, chain, islice, repeat
from operator import getitem
from typing import Any

from ..errors import Fatal
from ..wire import Column

NUMBERS = {"bool": "B", "int": "q", "timestamp": "q", "float": "d"}
BLANKS = {"text": "", "json": "", "bytes": b""}
BITS = [tuple(bool(byte >> bit & 1) for bit in range(8)) for byte in range(256)]


def pack(kind: str, cells: Sequence[Any], *, nullable: bool) -> Column:
    validity = b""
    if nullable and None in cells:
        digits = "".join(["0" if cell is None else "1" for cell in reversed(cells)])
        validity = int(digits, 2).to_bytes((len(cells) + 7) // 8, "little")
        blank = BLANKS.get(kind, 0)
        cells = [blank if cell is None else cell for cell in cells]
    if kind in NUMBERS:
        return Column(validity, [], array(NUMBERS[kind], cells).tobytes())
    if kind != "bytes":
        text = "".join(cells)
        if text.isascii():
            return Column(validity, _offsets(cells), text.encode())
        cells = list(map(str.encode, cells))
    return Column(validity, _offsets(cells), b"".join(cells))


def unpack(kind: str, column: Column) -> Iterable[Any]:
    """Is lazy, since a call may stop long before its last row."""
    cells = _cells(kind, column)
    if not column.validity:
        return cells
    bits = chain.from_iterable(map(BITS.__getitem__, column.validity))
    return (cell if is_valid else None for cell, is_valid in zip(cells, bits, strict=False))


def _offsets(cells: Sequence[str | bytes]) -> list[int]:
    return list(accumulate(map(len, cells), initial=0))


def _cells(kind: str, column: Column) -> Iterable[Any]:
    data = column.data
    if kind in NUMBERS:
        return map(bool, data) if kind == "bool" else array(NUMBERS[kind], data)
    if kind not in BLANKS:
        raise Fatal(f"the type `{kind}` is newer than the plugin's SDK")
    spans = map(slice, column.offsets, islice(column.offsets, 1, None))
    if kind == "bytes":
        return map(getitem, repeat(data), spans)
    if data.isascii():
        return map(getitem, repeat(data.decode()), spans)
    encoded: Iterable[Any] = map(getitem, repeat(data), spans)
    return map(bytes.decode, encoded)
