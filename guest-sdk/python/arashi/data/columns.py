"""Cells to columns and back, with as little work for each row as will do."""

from array import array
from collections.abc import Iterable, Sequence
from itertools import chain, pairwise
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
    # In WebAssembly a comprehension beats `accumulate`, whose calls are indirect.
    end = 0
    return [0] + [end := end + len(cell) for cell in cells]


def _cells(kind: str, column: Column) -> Iterable[Any]:
    data = column.data
    if kind in NUMBERS:
        return map(bool, data) if kind == "bool" else array(NUMBERS[kind], data)
    if kind not in BLANKS:
        raise Fatal(f"the type `{kind}` is newer than the plugin's SDK")
    spans = pairwise(column.offsets)
    if kind == "bytes":
        return (data[start:end] for start, end in spans)
    if data.isascii():
        text = data.decode()
        return (text[start:end] for start, end in spans)
    return (data[start:end].decode() for start, end in spans)
