"""Rules for the source as a whole, beyond those that import-linter holds."""

import ast
import re
from collections import defaultdict
from importlib import metadata

import pytest

from tests.support.processes import ROOT

FOLDERS = ("protocol", "actors", "broker", "clients", "cli")
OF_THE_STANDARD_LIBRARY = {"_asdict", "_current_frames", "_exit", "_fields", "_replace", "_run"}
OF_THE_AGENTS_SDK = {"_agent_ref"}  # its extra allows only the tested minor version
OF_LANGCHAIN = {"_should_stream_usage"}  # only wrapped, never called unless LangChain has it and calls it


@pytest.fixture(scope="module")
def modules():
    paths = [path for folder in FOLDERS for path in sorted((ROOT / folder).rglob("*.py"))]
    return {path.relative_to(ROOT): ast.parse(path.read_text()) for path in paths}


def is_private(name):
    return name.startswith("_") and not name.endswith("__")


def is_own(attribute):
    return ast.unparse(attribute.value) in ("self", "cls", "super()")


def test_no_module_uses_an_underscore_name_of_another_package(modules):
    defined, used = defaultdict(set), []
    for path, module in modules.items():
        for node in ast.walk(module):
            match node:
                case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.Name(name, ast.Store()):
                    defined[path.parent].add(name)
                case ast.Attribute(attr=name) if is_own(node):
                    defined[path.parent].add(name)
                case ast.Attribute(attr=name) | ast.alias(name) if is_private(name):
                    used.append((path, name))
    foreign = [(str(path), name) for path, name in used if name not in defined[path.parent]]
    allowed = OF_THE_STANDARD_LIBRARY | OF_THE_AGENTS_SDK | OF_LANGCHAIN
    assert not [(path, name) for path, name in foreign if name not in allowed]


def test_no_two_classes_have_one_name(modules):
    places = defaultdict(list)
    for path, module in modules.items():
        for node in ast.walk(module):
            if isinstance(node, ast.ClassDef):
                places[node.name].append(str(path))
    assert not {name: paths for name, paths in places.items() if len(paths) > 1}


def test_every_module_opens_by_saying_what_it_is_for(modules):
    assert not [str(path) for path, module in modules.items() if not ast.get_docstring(module)]


def test_only_the_release_of_pykka_that_is_tested_can_be_installed():
    assert f'"pykka=={metadata.version("pykka")}"' in (ROOT / "pyproject.toml").read_text()


def test_every_path_that_the_docs_name_exists():
    pages = [*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")]
    paths = [path for folder in (*FOLDERS, "tests", "examples") for path in (ROOT / folder).rglob("*")]
    known = "\n".join(f"{path}/" for path in paths)
    in_prose = r"`((?:[\w.-]+/)+(?:[\w-]+\.(?:py|js|txt))?)`"
    named = {(page.name, path) for page in pages for path in re.findall(in_prose, page.read_text())}
    ours = {(page, path) for page, path in named if not (ROOT / path).exists()}
    assert not {(page, path) for page, path in ours if f"/{path.rstrip('/')}/" not in known}
