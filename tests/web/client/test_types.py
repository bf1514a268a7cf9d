"""The npm client's types know every event and part. `tsc` then requires a case in `apply` for each event."""

import re
from typing import get_args

import pytest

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
