"""Mends how the runtime of componentize-py 0.25.1 passes lists, in a finished component.

It has two flaws that Python code cannot reach:

- It never frees the copy that it makes of a `list<u8>` for the host, so a plugin leaks all that it emits.
- It passes a `list<u32>` an item at a time, and takes and drops the interpreter's lock twice for each.

The generated bindings reach both through two functions that the runtime exports. Each export is pointed at a small
wrapper. They free that copy when the call ends, and pass a `list<u32>` as `bytes`, as component/arashi_bindings.py
expects.
"""

from collections.abc import Iterator
from importlib.metadata import version

# Another version may free the copy itself, or number things differently.
MENDED_VERSION = "0.25.1"
# List types are numbered as they first appear in the WIT, where `column` begins with these two.
U8_LIST, U32_LIST = 0, 1

POP, PUSH, FREE = b"wit_dylib_pop_list", b"wit_dylib_push_list", b"wit_dylib_dealloc_bytes"

HEADER_BYTES = 8
CORE_MODULE_SECTION = 1
IMPORT_SECTION, FUNCTION_SECTION, EXPORT_SECTION, CODE_SECTION = 2, 3, 7, 10
FUNCTION, TABLE, MEMORY, GLOBAL = range(4)

IF, END, CALL, SELECT, GET, SET, CONST = 0x04, 0x0B, 0x10, 0x1B, 0x20, 0x21, 0x41
LOAD, EQUAL, SHIFT_LEFT, SHIFT_RIGHT = (0x28, 2, 0), 0x46, 0x74, 0x76
I32, NO_RESULT = 0x7F, 0x40

# In both functions, parameter 0 is the call and parameter 1 is the list's type.
IS_U32 = (GET, 1, CONST, U32_LIST, EQUAL)
TYPE_AS_BYTES = (CONST, U8_LIST, GET, 1, *IS_U32, SELECT)
ITEM_SHIFT = (CONST, 2, CONST, 0, *IS_U32, SELECT)


def _pop_wrapper(pop: bytes, free: bytes) -> bytes:
    """Parameter 2 is where the address of the copy is written, or a zero. The result is the length."""
    address, length = (GET, 2, *LOAD), 3
    alignment, is_deferred = (CONST, 1), (CONST, 1)
    return bytes(
        [
            *(1, 1, I32),
            *(GET, 0, *TYPE_AS_BYTES, GET, 2, CALL, *pop, SET, length),
            *(*address, IF, NO_RESULT, GET, 0, *address, GET, length, *alignment, *is_deferred, CALL, *free, END),
            *(GET, length, *ITEM_SHIFT, SHIFT_RIGHT, END),
        ]
    )


def _push_wrapper(push: bytes) -> bytes:
    """Parameters 2 and 3 are the list's address and length."""
    return bytes([0, GET, 0, *TYPE_AS_BYTES, GET, 2, GET, 3, *ITEM_SHIFT, SHIFT_LEFT, CALL, *push, END])


def mend(component: bytes) -> bytes:
    if version("componentize-py") != MENDED_VERSION:
        raise RuntimeError(f"only componentize-py {MENDED_VERSION} is known to need this")
    sections = list(_sections(component))
    [runtime] = [at for at, (id, body) in enumerate(sections) if id == CORE_MODULE_SECTION and POP in _exports(body)]
    sections[runtime] = (CORE_MODULE_SECTION, _wrap(sections[runtime][1]))
    return _join(component, sections)


def _wrap(module: bytes) -> bytes:
    bodies, exports = dict(_sections(module)), _exports(module)
    imported, reader = _imported_functions(bodies[IMPORT_SECTION]), Reader(bodies[FUNCTION_SECTION])
    types = [reader.number() for _ in range(reader.number())]
    pop, push, free = (_number(exports[name][1]) for name in (POP, PUSH, FREE))
    wrappers = {POP: _pop_wrapper(pop, free), PUSH: _push_wrapper(push)}
    for name in wrappers:
        types.append(types[exports[name][1] - imported])
        exports[name] = (FUNCTION, imported + len(types) - 1)

    code = Reader(bodies[CODE_SECTION])
    code.number()
    listed = [_sized(name) + bytes([kind]) + _number(index) for name, (kind, index) in exports.items()]
    changed = {
        FUNCTION_SECTION: _number(len(types)) + b"".join(map(_number, types)),
        EXPORT_SECTION: _number(len(listed)) + b"".join(listed),
        CODE_SECTION: _number(len(types)) + code.rest() + b"".join(map(_sized, wrappers.values())),
    }
    return _join(module, [(id, changed.get(id, body)) for id, body in _sections(module)])


class Reader:
    def __init__(self, data: bytes, at: int = 0) -> None:
        self.data, self.at = data, at

    def number(self) -> int:
        """In LEB128."""
        value = shift = 0
        while True:
            byte = self.data[self.at]
            value, shift, self.at = value | (byte & 0x7F) << shift, shift + 7, self.at + 1
            if byte < 0x80:
                return value

    def sized(self) -> bytes:
        size = self.number()
        self.at += size
        return self.data[self.at - size : self.at]

    def rest(self) -> bytes:
        return self.data[self.at :]


def _sections(binary: bytes) -> Iterator[tuple[int, bytes]]:
    reader = Reader(binary, HEADER_BYTES)
    while reader.at < len(binary):
        yield reader.number(), reader.sized()


def _exports(module: bytes) -> dict[bytes, tuple[int, int]]:
    """The kind and the index of each."""
    reader = Reader(dict(_sections(module)).get(EXPORT_SECTION, b"\0"))
    return {reader.sized(): (reader.number(), reader.number()) for _ in range(reader.number())}


def _imported_functions(section: bytes) -> int:
    reader, functions = Reader(section), 0
    for _ in range(reader.number()):
        _module, _name, kind, first = reader.sized(), reader.sized(), reader.number(), reader.number()
        functions += kind == FUNCTION
        if kind in (TABLE, MEMORY):
            has_maximum = (reader.number() if kind == TABLE else first) & 1
            for _ in range(1 + has_maximum):
                reader.number()
        elif kind == GLOBAL:
            reader.number()
    return functions


def _number(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _number(value >> 7)


def _sized(data: bytes) -> bytes:
    return _number(len(data)) + data


def _join(original: bytes, sections: list[tuple[int, bytes]]) -> bytes:
    return original[:HEADER_BYTES] + b"".join(bytes([id]) + _sized(body) for id, body in sections)
