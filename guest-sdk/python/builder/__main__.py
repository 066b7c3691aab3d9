"""The steps that `arashi build` runs, on the author's machine.

describe FOLDER                         prints what else the build reads, as JSON
install FOLDER PACKAGES                 installs the dependencies
assemble FOLDER STAGE WASM [PACKAGES]   makes the component, and prints what the plugin's top level printed
"""

import json
import sys
from pathlib import Path

import project
from assemble import assemble
from packages import install


def main(step: str, folder: Path, *paths: Path) -> None:
    plugin = project.read(folder)
    if step == "describe":
        facts = {"dependencies": plugin.dependencies, "pure_fallback": plugin.pure_fallback}
        print(json.dumps(facts | {"include": [str(path) for path in plugin.include]}))
    elif step == "install":
        install(plugin, paths[0])
    else:
        stage, component, *packages = paths
        assemble(plugin, packages[0] if packages else None, stage, component)


if __name__ == "__main__":
    try:
        main(sys.argv[1], *map(Path, sys.argv[2:]))
    except (project.Refusal, OSError) as refusal:
        sys.exit(str(refusal))
