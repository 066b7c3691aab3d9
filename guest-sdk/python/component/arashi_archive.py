"""Lets a plugin import modules while it runs.

A component is a snapshot of Python's memory, and has none of the files that its build could see. Without them, an
import inside a function would fail, and the standard library has many: codecs and `strptime` among them. So the
snapshot carries the files, compressed, and Python's import system reads from those.
"""

from __future__ import annotations

import io
import os
import sys
import zlib
from collections.abc import Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import IO, Any

# These need a screen, a terminal or processes, or are only for Python's own tools.
UNUSED = {
    *("__phello__", "__pycache__", "_pyrepl", "config-3.14-wasm32-wasi", "curses", "ensurepip", "idlelib"),
    *("pydoc_data", "tkinter", "turtle.py", "turtledemo", "venv"),
}

_files: dict[str, bytes] = {}
_folders: dict[str, list[str]] = {}


def install(roots: Sequence[str]) -> None:
    """The first root is the standard library."""
    for root in roots:
        for folder, folders, files in os.walk(root):
            left_out = UNUSED if folder == roots[0] else {"__pycache__"}
            folders[:] = [name for name in folders if name not in left_out]
            _folders[folder] = sorted(name for name in folders + files if name not in left_out)
            for name in set(files) - left_out:
                with open(f"{folder}/{name}", "rb") as file:
                    _files[f"{folder}/{name}"] = zlib.compress(file.read(), level=1)
    sys.meta_path.insert(sys.meta_path.index(PathFinder), Finder())


def read(path: str) -> bytes:
    path = os.path.normpath(path)
    if path not in _files:
        raise FileNotFoundError(f"the plugin has no file {path}; list it under `include` in pyproject.toml")
    return zlib.decompress(_files[path])


class Finder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        stems = [f"{folder}/{name.rpartition('.')[2]}" for folder in (sys.path if path is None else path)]
        for stem in stems:
            for file, inside in ((f"{stem}/__init__.py", [stem]), (f"{stem}.py", None)):
                if file in _files:
                    spec = ModuleSpec(name, Loader(name, file), origin=file)
                    spec.submodule_search_locations, spec.has_location = inside, True
                    return spec
        if portions := [stem for stem in stems if stem in _folders]:
            spec = ModuleSpec(name, None)
            spec.submodule_search_locations = portions
            return spec
        return None


class Loader(SourceFileLoader):
    def get_data(self, path: str) -> bytes:
        return read(path)

    def path_stats(self, path: str) -> dict[str, Any]:
        """This error says that there is no bytecode to look for."""
        raise OSError

    def get_resource_reader(self, name: str | None = None) -> Any:
        return Resource(os.path.dirname(self.path))


class Resource:
    """What `importlib.resources` gives."""

    def __init__(self, path: str) -> None:
        self._path, self.name = path, os.path.basename(path)

    def files(self) -> Resource:
        return self

    def joinpath(self, *names: str) -> Resource:
        return Resource(os.path.normpath(os.path.join(self._path, *names)))

    def __truediv__(self, name: str) -> Resource:
        return self.joinpath(name)

    def is_dir(self) -> bool:
        return self._path in _folders

    def is_file(self) -> bool:
        return self._path in _files

    def iterdir(self) -> Iterator[Resource]:
        return map(self.joinpath, _folders[self._path])

    def read_bytes(self) -> bytes:
        return read(self._path)

    def read_text(self, encoding: str | None = None, errors: str | None = None) -> str:
        text: str = self.open(encoding=encoding, errors=errors).read()
        return text

    def open(self, mode: str = "r", encoding: str | None = None, **options: Any) -> IO[Any]:
        data = io.BytesIO(self.read_bytes())
        return data if "b" in mode else io.TextIOWrapper(data, encoding or "utf-8", **options)
