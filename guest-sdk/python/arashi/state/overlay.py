"""What a call has written to one key's map, and the walk that merges it with the host's entries."""

from bisect import bisect_left, bisect_right, insort
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeAlias

UNWRITTEN = object()

# Many scans want only their first entry, so pages start small and double.
FIRST_PAGE_ENTRIES = 16
MAX_PAGE_ENTRIES = 1024


class End(NamedTuple):
    """One end of a range of sub-keys."""

    cell: Any
    is_included: bool


Entry: TypeAlias = tuple[Any, Any]
ReadPage: TypeAlias = Callable[[End | None, int], tuple[list[Entry], bool]]
"""Takes a start and a limit. Gives the host's entries, and whether more may follow."""


class Overlay:
    def __init__(self, *, is_cleared: bool) -> None:
        self.is_cleared = is_cleared
        """Whether the host's entries are gone."""
        self.cells: dict[Any, Any] = {}
        """An entry with `None` was removed."""
        self._order: list[Any] | None = None
        """Kept only once there has been a scan."""

    def write(self, sub_key: Any, cell: object) -> object:
        """Returns what to write to undo it."""
        before = self.cells.get(sub_key, UNWRITTEN)
        if cell is UNWRITTEN:
            del self.cells[sub_key]
            if self._order is not None:
                del self._order[bisect_left(self._order, sub_key)]
        else:
            self.cells[sub_key] = cell
            if before is UNWRITTEN and self._order is not None:
                insort(self._order, sub_key)
        return before

    def first(self, start: End | None, end: End | None) -> Any:
        """The first sub-key in a range, or `None`."""
        if self._order is None:
            self._order = sorted(self.cells)
        index = 0 if start is None else (bisect_left if start.is_included else bisect_right)(self._order, start.cell)
        if index == len(self._order):
            return None
        found = self._order[index]
        return found if end is None or found < end.cell or (end.is_included and found == end.cell) else None


def scan(overlay_now: Callable[[], Overlay], read: ReadPage, start: End | None, end: End | None) -> Iterator[Entry]:
    """Looks at the overlay afresh for each entry, so the map may be changed meanwhile."""
    page: deque[Entry] = deque()
    limit, has_more = FIRST_PAGE_ENTRIES, True
    while True:
        overlay = overlay_now()
        if overlay.is_cleared:
            page.clear()
        elif has_more and not page:
            entries, has_more = read(start, limit)
            page, limit = deque(entries), min(limit * 2, MAX_PAGE_ENTRIES)
        sub_key = overlay.first(start, end)
        if sub_key is not None and (not page or sub_key <= page[0][0]):
            cell = overlay.cells[sub_key]
            if page and page[0][0] == sub_key:
                page.popleft()
        elif page:
            sub_key, cell = page.popleft()
        else:
            return
        start = End(sub_key, is_included=False)
        if cell is not None:
            yield sub_key, cell
