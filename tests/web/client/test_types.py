"""The npm client has every event, part and method of a run that Python has."""

import re
from typing import get_args

import pytest

from runwire import Run
from runwire_protocol.content.parts import Part
from runwire_protocol.events import AnyEvent
from tests.support.needs import ROOT
from tests.web.client.npm import PACKAGE


@pytest.mark.parametrize(("name", "union"), [("Event", AnyEvent), ("Part", Part)], ids=["events", "parts"])
def test_javascript_has_a_type_for_each_of_pythons_and_no_other(name, union):
    comments = (ROOT / PACKAGE / "protocol/types.js").read_text().split("/**")
    [typedef] = [comment for comment in comments if f"}} {name}\n" in comment]
    in_javascript = set(re.findall(r'\{type: "(\w+)"', typedef))
    assert in_javascript == {kind.__struct_config__.tag for kind in get_args(union)}


@pytest.mark.parametrize("name", [name for name in vars(Run) if not name.startswith("_")])
def test_each_method_of_a_run_is_in_javascript_and_in_its_docs(name):
    camel_case = re.sub("_(.)", lambda found: found[1].upper(), name)
    assert re.search(
        rf"^  (async \*?)?{camel_case}\(", (ROOT / PACKAGE / "runs.js").read_text(), re.MULTILINE
    )
    assert re.search(rf"\b{camel_case}\b", (ROOT / "docs/javascript.md").read_text())
