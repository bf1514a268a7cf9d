"""The libraries in the console's `vendor/` folder are exact copies of the pinned npm packages."""

import json

import pytest

from tests.web.console.vendor import LIBRARIES, ROOT, VENDOR, wanted


@pytest.mark.needs("node")
def test_the_vendored_libraries_are_the_pinned_versions_unmodified():
    pins = json.loads((ROOT / "package.json").read_text())["devDependencies"]
    for name in LIBRARIES:
        assert (
            json.loads((ROOT / "node_modules" / name / "package.json").read_text())["version"] == pins[name]
        )
    files = {path.relative_to(VENDOR).as_posix(): path for path in VENDOR.rglob("*") if path.is_file()}
    assert files.keys() == wanted().keys()
    assert not [name for name, content in wanted().items() if files[name].read_bytes() != content]
