import ast
import configparser
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
FOLDERS = [
    *("base", "geometry", "body", "capture", "perception", "calibration"),
    *("tracking", "fitting", "dataset", "review", "simulation", "flows"),
]


def imported(folder):
    """The first part of every module that the folder imports, with `..` before a sibling folder."""
    for path in (ROOT / folder).glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.level != 1:
                yield "." * node.level + (node.module or "").partition(".")[0]


@pytest.mark.parametrize("folder", FOLDERS)
def test_a_folder_imports_only_from_those_above_it(folder):
    names = set(imported(folder))
    assert {name[2:] for name in names if name.startswith("..")} <= set(FOLDERS[: FOLDERS.index(folder)])
    assert "clinch4d" not in names
    assert ("prefect" in names) == (folder == "flows")


def test_every_folder_is_packaged_in_one_namespace():
    config = configparser.ConfigParser()
    config.read(ROOT / "setup.cfg")
    assert config["options"]["packages"].split() == [f"clinch4d.{folder}" for folder in FOLDERS]
    assert {path.parent.name for path in ROOT.glob("*/__init__.py")} == set(FOLDERS)
