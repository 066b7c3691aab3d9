"""Input tuples: as the type that an export names, as a `Row`, or as a whole `Batch`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import starmap
from typing import Any, Generic, TypeVar

from .. import wire
from ..errors import Misuse
from .columns import unpack
from .schema import rows_of, schema_of, spell
from .values import USUAL

T = TypeVar("T")


class Row(Mapping[str, Any]):
    """Every field of whichever input a tuple came on, by name. No check of a topology sees what is read from it."""

    __slots__ = ("_cells", "_indices", "fields")

    def __init__(self, fields: Sequence[wire.Field], indices: dict[str, int], *cells: Any) -> None:
        self.fields, self._indices, self._cells = fields, indices, cells

    def __getitem__(self, name: str) -> Any:
        if name not in self._indices:
            raise KeyError(f"the plugin reads `{name}`, but gets {spell(self.fields)}")
        index = self._indices[name]
        return USUAL[self.fields[index].type].load(self._cells[index], f"field `{name}`")

    def __iter__(self) -> Iterator[str]:
        return iter(self._indices)

    def __len__(self) -> int:
        return len(self._indices)

    def __repr__(self) -> str:
        return f"Row({dict(self)})"

    def parse(self, record: type[T]) -> T:
        """The fields that a dataclass or a `NamedTuple` names."""
        schema = schema_of(record)
        indices = [_find(self.fields, field.name) for field in schema.fields]
        schema.check_reads([self.fields[index] for index in indices])
        parsed: T = schema.build(*[self._cells[index] for index in indices])
        return parsed


class Reader:
    """Reads one input."""

    def __init__(self, hint: Any, given: Sequence[wire.Field]) -> None:
        self.build: Callable[..., Any]
        if hint is Row:
            self.fields, self.types = given, [USUAL.get(field.type) for field in given]
            self.build = partial(Row, given, {field.name: index for index, field in enumerate(given)})
        else:
            schema = schema_of(hint)
            self.fields, self.types, self.build = schema.fields, list(schema.types), schema.build


class Batch(Generic[T]):
    """The tuples of one call, all from one input."""

    def __init__(self, reader: Reader, batch: wire.Batch) -> None:
        self._reader, self._batch = reader, batch

    def __len__(self) -> int:
        return self._batch.rows

    def __iter__(self) -> Iterator[T]:
        return starmap(self._reader.build, rows_of(self._reader.fields, self._batch))

    def column(self, name: str) -> list[Any]:
        """One field of every tuple."""
        index = _find(self._reader.fields, name)
        cells = unpack(self._reader.fields[index].type, self._batch.columns[index])
        of = self._reader.types[index]
        return [of.load(cell, f"field `{name}`") for cell in cells] if of and of.from_cell else list(cells)

    def buffers(self, name: str) -> wire.Column:
        """One field of every tuple, as the host sent it."""
        return self._batch.columns[_find(self._reader.fields, name)]


def _find(fields: Sequence[wire.Field], name: str) -> int:
    for index, field in enumerate(fields):
        if field.name == name:
            return index
    raise Misuse(f"the plugin reads `{name}`, but gets {spell(fields)}")
