import pytest
from hypothesis import given
from hypothesis import strategies as st

from runwire import Message, Reasoning, Text, visible_text
from runwire_protocol.messages.code_blocks import advance
from runwire_protocol.replicas.tail import trim

LINES = [
    "```scratchpad",
    "  ```scratchpad",
    "```python",
    "```",
    "````",
    "~~~",
    "~~~scratchpad",
    "``",
    "word",
    "",
]
documents = st.lists(st.sampled_from(LINES), max_size=10).map("\n".join)


def answer(text, status="complete"):
    return Message("m", "assistant", (Text(text),), status)


@pytest.mark.parametrize(
    ("text", "opener"),
    [
        ("prose\n", None),
        ("```python\ncode\n", "```python"),
        ("```python\ncode\n```\n", None),
        ("```python\r\ncode\r\n```\r\n", None),
        ("````md\n```\n", "````md"),
        ("```md\n````\n", None),
        ("```md\n~~~\n", "```md"),
        ("```md\n```python\n", "```md"),
        ("```inline``` code\n", None),
        ("see ```this\n", None),
        ("  ~~~ sh\n", "~~~ sh"),
    ],
)
def test_a_code_block_is_closed_only_by_a_bare_line_of_at_least_its_own_marks(text, opener):
    assert advance(None, "", text) == (opener, "")


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("a\n```scratchpad\nsecret\n```\nb", "a\nb"),
        ("a\n```scratchpad\nsecret", "a\n"),
        ("a\n~~~ Scratchpad notes\nsecret\n```\nsecret\n~~~\nb", "a\nb"),
        ("```scratchpad\nx\n```\na\n```scratchpad\ny\n```\nb", "a\nb"),
        ("a\n```python\nprint(1)", "a\n```python\nprint(1)"),
        ("````md\n```scratchpad\nquoted\n```\n````", "````md\n```scratchpad\nquoted\n```\n````"),
        ("```scratchpads\nkept", "```scratchpads\nkept"),
    ],
)
@pytest.mark.parametrize("status", ["streaming", "complete"])
def test_hidden_blocks_are_left_out_and_all_else_stays(text, shown, status):
    assert visible_text(answer(text, status)) == shown


@pytest.mark.parametrize(("hide", "shown"), [(["plan"], "a"), ("PLAN", "a"), ((), "```plan\nx\n```\na")])
def test_the_caller_chooses_the_labels_to_hide(hide, shown):
    assert visible_text(answer("```plan\nx\n```\na"), hide=hide) == shown


def test_reasoning_neither_shows_nor_opens_a_code_block():
    message = Message("m", "assistant", (Reasoning("```scratchpad\nhm\n"), Text("Yes")))
    assert visible_text(message) == visible_text(trim(message, 4)) == "Yes"


@given(documents)
def test_what_was_shown_while_streaming_is_never_taken_back(text):
    final = visible_text(answer(text))
    for end in range(len(text) + 1):
        assert final.startswith(visible_text(answer(text[:end], "streaming")))


def test_no_cut_reveals_a_hidden_block_or_hides_the_prose_after_it():
    text = "```scratchpad\nsecret\n```\nThe answer"
    for keep in range(1, len(text) + 1):
        assert visible_text(trim(answer(text), keep)) == "The answer"[-keep:]


def test_a_cut_inside_ordinary_code_opens_its_block_again():
    assert visible_text(trim(answer("```python\nfirst\nsecond\n"), 7)) == "```python\nsecond\n"
