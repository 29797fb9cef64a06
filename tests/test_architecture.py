"""docs/develop/architecture.md is true of the code, as far as lint-imports does not check that."""

import re
import tomllib

from gauged.harnesses import registry
from tests.world import CHECKOUT

PACKAGE = CHECKOUT / "gauged"


def test_every_path_that_it_names_exists_and_every_package_is_named():
    page = (CHECKOUT / "docs/develop/architecture.md").read_text()
    named = set(re.findall(r"`([a-z_0-9]+/[a-z_0-9/.]*)`", page))
    packages = {f"{marker.parent.name}/" for marker in PACKAGE.glob("*/__init__.py")}

    assert [p for p in named if not ((PACKAGE / p).exists() or (CHECKOUT / p).exists())] == []
    assert packages <= named


def test_the_packages_above_the_index_hold_no_sql():
    above = ("advice", "capture", "cli", "daemon", "gauges", "install", "report")
    sources = [path for name in above for path in (PACKAGE / name).rglob("*.py")]
    sql = re.compile(r"\b(SELECT|INSERT|DELETE|UPDATE|PRAGMA) ")

    assert sources
    assert [path for path in sources if sql.search(path.read_text())] == []


def test_lint_imports_guards_every_harness():
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())
    contracts = project["tool"]["importlinter"]["contracts"]
    guarded = {module for one in contracts for module in one.get("protected_modules", ())}

    assert {type(one).__module__.removesuffix(".adapter") for one in registry.every()} <= guarded


def test_every_package_is_installed():
    listed = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["tool"]["setuptools"]
    folders = {path.parent.relative_to(CHECKOUT) for path in PACKAGE.rglob("*.py")}

    assert {".".join(folder.parts) for folder in folders} <= set(listed["packages"])
