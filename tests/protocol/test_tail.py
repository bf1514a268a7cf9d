from hypothesis import given
from hypothesis import strategies as st

from runwire import Data, Message, Reasoning, Text
from runwire_protocol.replicas.tail import Tail, trim

SNIPPETS = ["```", "`", "~~~", "scratchpad", "\n", "\n```\n", " ", "é😀", "x" * 210]
texts = st.lists(st.sampled_from(SNIPPETS), min_size=1, max_size=8).map("".join)
parts = st.lists(texts.map(Text) | texts.map(Reasoning) | st.just(Data("n", 1)), max_size=6)
sizes = st.integers(1, 30) | st.integers(1, 600)


def streaming(*parts):
    return Message("m", "assistant", parts, "streaming")


def test_a_trim_counts_code_points_and_keeps_the_parts_that_are_not_prose():
    cut = trim(streaming(Reasoning("hm"), Data("n", 1), Text("```py\n😀😀😀")), 2)
    assert cut.parts == (Data("n", 1), Text("😀😀"))
    assert (cut.dropped_chars, cut.open_fence) == (9, "```py")


def test_a_message_that_just_fits_is_left_alone():
    assert trim(streaming(Text("abc")), 3) == streaming(Text("abc"))


@given(parts, st.lists(sizes, min_size=2, max_size=5))
def test_trimming_in_any_stages_equals_trimming_once(parts, stages):
    staged = whole = streaming(*parts)
    for keep in stages:
        staged = trim(staged, keep)
    assert staged == trim(whole, min(stages))


@given(parts, sizes, st.data())
def test_a_tail_is_the_same_whenever_a_view_joined_or_looked(parts, keep, data):
    early, late, unbounded = Tail(streaming(), keep), Tail(streaming(), keep), Tail(streaming(), 10**9)
    for part in parts:
        for tail in (early, late, unbounded):
            if isinstance(part, Data):
                tail.add((part,))
            else:
                tail.write(part.type, part.text)
        if data.draw(st.booleans()):
            late = Tail(late.read(), keep)
    assert early.read() == late.read() == trim(unbounded.read(), keep)
