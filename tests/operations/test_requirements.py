"""The requirements name all that we import, and the lock agrees with them."""

import ast
import functools
import sys
from importlib.metadata import packages_distributions, requires

import pytest
from django.conf import settings
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

PRODUCT = ["requirements.txt", "requirements-heic.txt", "requirements-local.txt", "requirements-s3.txt"]
EVERYTHING = [*PRODUCT, "requirements-dev.txt"]
LOCK = "requirements-lock.txt"
providers_of = functools.cache(packages_distributions)


def listed(*files):
    lines = [line for file in files for line in (settings.BASE_DIR / file).read_text().splitlines()]
    return [Requirement(text) for line in lines if (text := line.partition("#")[0].strip())]


def names(requirements):
    return {canonicalize_name(each.name) for each in requirements}


def imported_by(node):
    if isinstance(node, ast.Import):
        yield from (alias.name.partition(".")[0] for alias in node.names)
    elif isinstance(node, ast.ImportFrom) and not node.level:
        yield node.module.partition(".")[0]
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            if not isinstance(child, ast.expr):
                yield from imported_by(child)


def is_ours(module, importer):
    return (settings.BASE_DIR / module).is_dir() or importer.with_name(f"{module}.py").exists()


@pytest.mark.parametrize(
    ("folders", "files"),
    [(["chatproject", "agents", "conversations"], PRODUCT), (["tests", "benchmarks"], EVERYTHING)],
    ids=["product", "tests"],
)
def test_every_import_is_declared(folders, files):
    declared, undeclared = names(listed(*files)), {}
    paths = [path for folder in folders for path in (settings.BASE_DIR / folder).rglob("*.py")]
    for path in paths:
        if "node_modules" in path.parts:
            continue
        for module in set(imported_by(ast.parse(path.read_text()))) - sys.stdlib_module_names - {"pip"}:
            packages = {canonicalize_name(name) for name in providers_of().get(module, [module])}
            if not packages & declared and not is_ours(module, path):
                undeclared[module] = path.name
    assert paths
    assert not undeclared, str(undeclared)


def test_every_requirement_is_pinned_as_in_the_lock():
    locked = {(canonicalize_name(each.name), str(each.specifier)) for each in listed(LOCK)}
    wanted = {(canonicalize_name(each.name), str(each.specifier)) for each in listed(*EVERYTHING)}
    assert wanted <= locked, "run scripts/lock"
    assert all(specifier.startswith("==") for _name, specifier in locked)


def test_the_lock_holds_the_whole_tree():
    locked = {canonicalize_name(each.name): each for each in listed(LOCK) if not each.marker or each.marker.evaluate()}
    waiting, seen = listed("requirements.txt"), set()
    while waiting:
        wanted = waiting.pop()
        pin = locked.get(canonicalize_name(wanted.name))
        assert pin and wanted.specifier.contains(next(iter(pin.specifier)).version), f"run scripts/lock for {wanted}"
        if (key := (pin.name, *sorted(wanted.extras))) in seen:
            continue
        seen.add(key)
        for need in map(Requirement, requires(wanted.name) or []):
            if not need.marker or any(need.marker.evaluate({"extra": extra}) for extra in {"", *wanted.extras}):
                waiting.append(need)


def test_the_lock_names_no_registry():
    assert "://" not in (settings.BASE_DIR / LOCK).read_text()
