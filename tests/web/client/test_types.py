"""The npm client's types know every event. `tsc` then requires a case in `apply` for each of them."""

import re
from typing import get_args

from runwire_protocol.events import AnyEvent
from tests.support.needs import ROOT
from tests.web.client.npm import PACKAGE


def test_javascript_has_a_type_for_each_of_pythons_events_and_no_other():
    comments = (ROOT / PACKAGE / "protocol/types.js").read_text().split("/**")
    [typedef] = [comment for comment in comments if "} Event\n" in comment]
    in_javascript = set(re.findall(r'\{type: "(\w+)"', typedef))
    assert in_javascript == {event.__struct_config__.tag for event in get_args(AnyEvent)}
