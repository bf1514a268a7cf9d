import pytest

from runwire_protocol.content.mentions import Mention, read_mention


def read(text, mode=None, has_live_children=True):
    return read_mention(
        text, agents=["Lead"], children={"scout"}, mode=mode, has_live_children=has_live_children
    )


@pytest.mark.parametrize(
    ("text", "name"), [("@lead go", "lead"), (" @SCOUT: go", "SCOUT"), ("@Lead", "Lead")]
)
def test_a_leading_name_in_any_case_addresses_an_agent_or_a_child(text, name):
    assert read(text) == Mention(name, is_known=True)


def test_a_word_that_names_nobody_is_refused_only_where_it_could_stop_children_by_mistake():
    assert read("@scot go") == Mention("scot", is_known=False)
    assert read("@scot go", mode="supersede") is None
    assert read("@scot go", has_live_children=False) is None
    assert read("ask @scout") is None
