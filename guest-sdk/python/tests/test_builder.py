import subprocess
import sys
from pathlib import Path

import pytest

import project
from packages import refuse_native


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def test_only_code_and_what_is_included_goes_in(tmp_path):
    manifest = '[project]\ndependencies = ["Arashi>=1", "attrs"]\n[tool.arashi]\ninclude = ["data"]'
    kept = ["plugin.py", "pkg/a.py", "data/x.csv"]
    left = ["secrets.json", ".env", ".hidden/a.py", "env/pyvenv.cfg", "env/a.py", "arashi-sdk/a.py"]
    write(tmp_path, dict.fromkeys(kept + left, "") | {"pyproject.toml": manifest})
    (tmp_path / "pkg/circle").symlink_to(tmp_path)
    read = project.read(tmp_path)
    assert {str(file.relative_to(tmp_path)) for file in read.files()} == set(kept)
    assert read.dependencies == ["attrs"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_module_may_be_in_src(tmp_path, encoding):
    write(tmp_path, {"src/words/__init__.py": ""})
    (tmp_path / "pyproject.toml").write_text('# é\r\n[tool.arashi]\r\nmodule = "words"', encoding)
    assert project.read(tmp_path).root == tmp_path / "src"


@pytest.mark.parametrize(
    ("manifest", "reason"),
    [
        ("[project\n", "line 1"),
        ("[tool.arashi]\nmodul = 'a'", "no key `modul`"),
        ("[tool.arashi]\nmodule = 'other'", "there is no other.py"),
        ("[tool.arashi]\nmodule = 'plugin-x'", "a name that can be imported"),
        ("[tool.arashi]\ninclude = ['../x']", "outside"),
        ("[project]\ndependencies = 'attrs'", "must be a list"),
        ("[project]\ndependencies = ['--pre']", "does not begin with a package's name"),
        ("[project]\ndynamic = ['dependencies']", "the only place that is read"),
        ("[tool.poetry.dependencies]\nattrs = '*'", "the only place that is read"),
    ],
)
def test_a_wrong_manifest_is_refused_with_the_reason(tmp_path, manifest, reason):
    write(tmp_path, {"pyproject.toml": manifest, "plugin.py": ""})
    with pytest.raises(project.Refusal, match=f"pyproject.toml: .*{reason}"):
        project.read(tmp_path)


def test_native_code_is_refused_unless_it_has_a_fallback(tmp_path):
    files = {
        "Fast_Thing-1.dist-info/METADATA": "Name: Fast_Thing\n",
        "Fast_Thing-1.dist-info/RECORD": "fast/__init__.py,,\nfast/_c.abi3.so,,\n",
        "fast/__init__.py": "",
        "fast/_c.abi3.so": "",
    }
    write(tmp_path, files)
    with pytest.raises(project.Refusal, match=r'bring some in "Fast_Thing"'):
        refuse_native(tmp_path, [])
    write(tmp_path, files)
    refuse_native(tmp_path, ["fast-thing"])
    assert [file.name for file in (tmp_path / "fast").iterdir()] == ["__init__.py"]


def test_modules_and_their_data_outlive_their_files(tmp_path):
    library, own = tmp_path / "library", tmp_path / "own"
    write(own, {"pkg/__init__.py": "", "pkg/late.py": "N = 7", "pkg/data/a.txt": "é", "space/part.py": "N = 8"})
    script = f"""
import shutil, sys
sys.path += [{str(Path(__file__).parent.parent / "component")!r}, {str(own)!r}]
import arashi_archive
arashi_archive.install([{str(library)!r}, {str(own)!r}])
shutil.rmtree({str(own)!r})
import importlib.resources, pkgutil, pkg.late, space.part
[file] = (importlib.resources.files("pkg") / "data").iterdir()
print(pkg.late.N, space.part.N, file.name, file.read_text(), len(pkgutil.get_data("pkg", "data/a.txt")))
"""
    assert subprocess.check_output([sys.executable, "-B", "-Xutf8", "-c", script]).decode() == "7 8 a.txt é 2\n"
