import pytest

from runwire_protocol.content.values import to_json
from runwire_protocol.errors import RunwireError


def test_a_value_deeper_than_any_broker_allows_never_reaches_a_frame():
    value = None
    for _ in range(201):
        value = [value]
    with pytest.raises(RunwireError, match="max_json_depth"):
        to_json(value, "The value")
