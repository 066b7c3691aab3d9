"""Has componentize-py make a component of the SDK, a plugin and its dependencies."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import runtime_lists
from project import Project, Refusal

SDK = Path(__file__).absolute().parent.parent
# Python would find these before a plugin's module of the same name.
RESERVED = sys.stdlib_module_names | {"arashi", "wit_world"}


def assemble(project: Project, packages: Path | None, stage: Path, component: Path) -> None:
    """Works on copies, since the plugin's top level runs with leave to write to all that it is given."""
    if (name := project.module.partition(".")[0]) in RESERVED:
        raise Refusal(f"the plugin's module cannot be called `{name}`, as Python or the SDK has one of that name")
    shutil.rmtree(stage, ignore_errors=True)
    sdk, plugin, environment = stage / "sdk", stage / "plugin", stage / "environment"
    site_packages = environment / "lib" / "site-packages"
    no_bytecode = shutil.ignore_patterns("__pycache__")
    shutil.copytree(SDK / "component", sdk, ignore=no_bytecode)
    shutil.copytree(SDK / "arashi", sdk / "arashi", ignore=no_bytecode)
    (sdk / "module.txt").write_text(project.module, encoding="utf-8")
    for file in project.files():
        copy = plugin / file.relative_to(project.root)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
    site_packages.mkdir(parents=True)
    if packages is not None:
        shutil.copytree(packages, site_packages, dirs_exist_ok=True)

    command = [sys.executable, "-I", "-c", "import componentize_py; componentize_py.script()", "--quiet"]
    command += [f"--wit-path={SDK / 'wit'}", "--world=plugin", "componentize", "arashi_component"]
    command += [f"--python-path={sdk}", f"--python-path={plugin}", f"--output={component}"]
    # It adds the packages of this environment to the path, or else those of whichever Python it finds.
    variables = os.environ | {"VIRTUAL_ENV": str(environment), "RUST_BACKTRACE": "0"}
    done = subprocess.run(command, env=variables, capture_output=True, text=True, errors="replace", check=False)

    said, failure = (_read(sdk / name) for name in ("said.txt", "failure.txt"))
    if done.returncode != 0:
        raise Refusal(said + (failure or f"componentize-py failed ({done.returncode}):\n{done.stderr}"))
    component.write_bytes(runtime_lists.mend(component.read_bytes()))
    shutil.rmtree(stage)
    print(said, end="")


def _read(file: Path) -> str:
    return file.read_text(encoding="utf-8") if file.exists() else ""
