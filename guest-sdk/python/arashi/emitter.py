"""Writes a stream's `emit` function, as `dataclasses` writes an `__init__`.

Emitting is the hottest path of most plugins, and a Python call or loop costs as much as all its real work. So the
function has a line for each field, and calls nothing unless a value needs converting. For `Word(word: str)` it is:

    def emit(word=_missing_):
        if _type_(word) is _record_:
            word, = word.word,
        if _type_(word) is not _str_ or not word.isascii():
            word = _store0_(word)
        _cells0_.append(word)
        _parents_.append(_cursor_.item)
        _cursor_.budget -= 8 + _len_(word)
"""

from collections.abc import Callable
from typing import Any

from .data.hints import Member
from .data.schema import Schema
from .data.values import ValueType
from .transaction import Cursor

MISSING = object()

# When a value is not already its cell. Any other type is always converted.
NEEDS_STORING = {
    "bool": "_type_({0}) is not _bool_",
    "int": "_type_({0}) is not _int_ or {0}.bit_length() > 63",
    "float": "_type_({0}) is not _float_",
    "text": "_type_({0}) is not _str_ or not {0}.isascii()",
    "bytes": "_type_({0}) is not _bytes_",
}
WIDTHS = {"bool": 1, "int": 8, "float": 8, "timestamp": 8}
OFFSET_BYTES = PARENT_BYTES = 4


def write_emit(
    stream: str, schema: Schema, cursor: Cursor, columns: list[list[Any]], parents: list[int]
) -> Callable[..., None]:
    """Every value is checked before any is appended, so an error leaves the columns level."""
    scope: dict[str, Any] = {f"_{it.__name__}_": it for it in (type, len, bool, int, float, str, bytes)}
    scope |= {"__name__": __name__, "_missing_": MISSING, "_record_": schema.record}
    scope |= {"_cursor_": cursor, "_parents_": parents}
    names = [member.attribute for member in schema.members]
    checks, appends, lengths = [], [], []
    if schema.record is not None and names:
        values = "".join(f"{names[0]}.{name}, " for name in names)
        checks.append(f"if _type_({names[0]}) is _record_: {', '.join(names)}, = {values}")
    for index, (name, member, of) in enumerate(zip(names, schema.members, schema.types, strict=True)):
        scope[f"_store{index}_"] = _store(f"field `{member.name}` of stream `{stream}`", member, of, cursor)
        scope[f"_cells{index}_"] = columns[index]
        is_needed = "True" if of.from_cell else NEEDS_STORING.get(of.name, "True").format(name)
        is_needed = f"{name} is not None and ({is_needed})" if of.nullable else is_needed
        checks.append(f"if {is_needed}: {name} = _store{index}_({name})")
        appends.append(f"_cells{index}_.append({name})")
        if of.name not in WIDTHS:
            lengths.append(f"_len_({name} or '')" if of.nullable else f"_len_({name})")
    fixed = PARENT_BYTES + sum(WIDTHS.get(of.name, OFFSET_BYTES) for of in schema.types)
    size = " + ".join([str(fixed), *lengths])
    body = [*checks, *appends, "_parents_.append(_cursor_.item)", f"_cursor_.budget -= {size}"]
    parameters = ", ".join(f"{name}=_missing_" for name in names) or "_tuple_=None"
    exec("\n    ".join([f"def emit({parameters}):", *body]), scope)
    emit: Callable[..., None] = scope["emit"]
    return emit


def _store(place: str, member: Member, of: ValueType, cursor: Cursor) -> Callable[[object], object]:
    def store(value: object) -> object:
        if value is MISSING:
            if member.default is None:
                raise TypeError(f"{place} was given no value")
            value = member.default()
        cell = of.store(value, place)
        if type(cell) is str and not cell.isascii():
            # `emit` counts characters.
            cursor.budget -= len(cell.encode()) - len(cell)
        return cell

    return store
