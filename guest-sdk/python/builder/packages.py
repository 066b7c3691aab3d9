"""Installs a plugin's dependencies, which must be pure Python."""

import re
import shutil
import subprocess
import sys
from importlib.metadata import distributions
from pathlib import Path

from project import Project, Refusal, package_name

GUEST_PYTHON = "3.14"
PURE_WHEELS = ["--only-binary=:all:", "--platform=any", "--implementation=py", f"--python-version={GUEST_PYTHON}"]
NATIVE = re.compile(r"\.(so(\.\d+)*|pyd|dll|dylib)$")


def install(project: Project, target: Path) -> None:
    """Prefers pure wheels, which many packages offer beside faster native ones."""
    pip = [sys.executable, "-I", "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-input"]
    pip += ["--no-compile", "--no-user", f"--target={target}", *project.dependencies]
    has_pure_wheels = subprocess.run(pip + PURE_WHEELS, capture_output=True, check=False).returncode == 0
    # What this machine would get shows whether a package is only source, is native, or does not exist.
    if not has_pure_wheels and subprocess.run(pip, check=False).returncode != 0:
        raise Refusal("pip cannot install the `dependencies` in pyproject.toml")
    shutil.rmtree(target / "bin", ignore_errors=True)
    refuse_native(target, project.pure_fallback)


def refuse_native(target: Path, pure_fallback: list[str]) -> None:
    refused = []
    for package in distributions(path=[str(target)]):
        native = [target / file for file in package.files or [] if NATIVE.search(file.name)]
        if native and package_name(package.name) not in pure_fallback:
            refused.append(package.name)
        for file in native:
            file.unlink(missing_ok=True)
    if refused:
        names = ", ".join(f'"{name}"' for name in sorted(refused))
        raise Refusal(
            f"native code cannot run in a plugin, and the dependencies bring some in {names}. Use packages that are "
            f"pure Python, or if these work without their native part, add `pure-fallback = [{names}]` under "
            "[tool.arashi] in pyproject.toml"
        )
