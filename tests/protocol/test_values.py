import pytest

from runwire_protocol.commands import UpdateRun
from runwire_protocol.content.values import check_json
from runwire_protocol.errors import RunwireError


def test_a_field_that_is_left_unset_passes_and_those_beside_it_are_still_checked():
    check_json(UpdateRun("run", metadata=[[]]), 2)
    with pytest.raises(RunwireError, match="max_json_depth"):
        check_json(UpdateRun("run", metadata=[[[]]]), 2)
