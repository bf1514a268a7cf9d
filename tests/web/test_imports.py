"""The npm client and the console have no import cycle, between modules or between sibling folders.

Imports of types in JSDoc count too. A folder counts as one node among its siblings.
"""

import re
from collections import defaultdict
from graphlib import TopologicalSorter
from os.path import commonpath

from tests.support.needs import ROOT

WEB = ROOT / "clients/runwire_web"
RELATIVE_IMPORT = re.compile(r"""\b(?:from|import)[\s(]*["'](\.\.?/[^"']+)["']""")
"""Matches `import`, `export ... from` and `import(...)`, in code and in JSDoc, and captures the path."""


def sibling_containing(path, other):
    """The file or folder that holds `path`, directly inside the innermost folder that also holds `other`."""
    depth = len(commonpath([path, other]).split("/"))
    return "/".join(path.parts[len(WEB.parts) : depth + 1])


def test_no_modules_or_sibling_folders_import_each_other():
    imports = defaultdict(set)
    for module in WEB.rglob("*.js"):
        if {"vendor", "node_modules"} & set(module.relative_to(WEB).parts):
            continue
        for path in RELATIVE_IMPORT.findall(module.read_text()):
            imported = (module.parent / path).resolve()
            imports[sibling_containing(module, imported)].add(sibling_containing(imported, module))
    assert "client" in imports["console"]
    TopologicalSorter(imports).prepare()  # raises a CycleError that names the cycle
