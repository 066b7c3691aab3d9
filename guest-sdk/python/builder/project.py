"""A plugin's folder, as its pyproject.toml describes it."""

import os
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

SETTINGS = ("module", "include", "pure-fallback")
# As `arashi build` leaves out when it looks for changes.
NOT_SOURCE = ("__pycache__", "arashi-sdk", "node_modules", "target", "venv")


class Refusal(Exception):
    """Its message is all that the author needs."""


@dataclass(frozen=True)
class Project:
    root: Path
    """The folder that has the module: the project's own, or its `src`."""
    module: str
    dependencies: list[str]
    include: list[Path]
    pure_fallback: list[str]

    def files(self) -> Iterator[Path]:
        """Only code goes into a component unasked, since the folder may have data and secrets too."""
        yield from (file for file in _walk(self.root) if file.suffix == ".py")
        for path in self.include:
            if not path.exists():
                raise Refusal(f"pyproject.toml includes {path}, which does not exist")
            yield from _walk(path) if path.is_dir() else [path]


def read(folder: Path) -> Project:
    manifest = folder / "pyproject.toml"
    try:
        data = manifest.read_bytes()
        document = tomllib.loads(data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"))
        return _project(folder, document)
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise Refusal(f"{manifest}: line {line} is not UTF-8; save the file as that") from None
    except (OSError, tomllib.TOMLDecodeError, Refusal) as error:
        raise Refusal(f"{manifest}: {error}") from None


def package_name(requirement: str) -> str:
    """As package indexes compare it."""
    return re.sub(r"[-_.]+", "-", re.split(r"[^\w.-]", requirement.strip())[0]).lower()


def _project(folder: Path, document: dict[str, Any]) -> Project:
    project, settings = _table(document, "project"), _table(_table(document, "tool"), "arashi")
    if unknown := settings.keys() - SETTINGS:
        raise Refusal(f"[tool.arashi] has no key `{min(unknown)}`; its keys are `{'`, `'.join(SETTINGS)}`")
    if "dependencies" in _texts(project, "dynamic") or (not project and "poetry" in _table(document, "tool")):
        raise Refusal("list what the plugin needs in `dependencies` under [project], the only place that is read")

    module = settings.get("module", "plugin")
    if not isinstance(module, str) or not all(part.isidentifier() for part in module.split(".")):
        raise Refusal("`module` must be a name that can be imported, such as `plugin` or `words.bolts`")
    path = module.replace(".", "/")
    names = (f"{path}.py", f"{path}/__init__.py")
    root = next((root for root in (folder, folder / "src") if any((root / name).is_file() for name in names)), None)
    if root is None:
        raise Refusal(f"there is no {path}.py beside it or in src/; add one, or set `module` under [tool.arashi]")

    include = [Path(os.path.normpath(folder / name)) for name in _texts(settings, "include")]
    if outside := [path for path in include if not path.is_relative_to(root)]:
        raise Refusal(f"`include` has {outside[0]}, which is outside {root}")
    dependencies = _texts(project, "dependencies")
    if odd := [it for it in dependencies if not re.match(r"\s*\w", it)]:
        raise Refusal(f"the dependency `{odd[0]}` does not begin with a package's name")
    # The SDK comes with the build. A package of that name in an index is someone else's.
    dependencies = [it for it in dependencies if package_name(it) != "arashi"]
    return Project(root, module, dependencies, include, list(map(package_name, _texts(settings, "pure-fallback"))))


def _table(table: dict[str, Any], key: str) -> dict[str, Any]:
    value = table.get(key, {})
    if not isinstance(value, dict):
        raise Refusal(f"`{key}` must be a table")
    return value


def _texts(table: dict[str, Any], key: str) -> list[str]:
    value = table.get(key, [])
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        raise Refusal(f'`{key}` must be a list of texts, such as ["one", "two"]')
    return value


def _walk(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Follows links, but not round in a circle."""
    if folder.resolve() in above:
        return
    for path in sorted(folder.iterdir()):
        if path.name.startswith("."):
            continue
        if path.is_file():
            yield path
        elif path.is_dir() and path.name not in NOT_SOURCE and not (path / "pyvenv.cfg").exists():
            yield from _walk(path, above | {folder.resolve()})
