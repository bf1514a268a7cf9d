from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runwire_protocol import commands as c
from runwire_protocol import wire
from runwire_protocol.errors import RunwireError

PREFIX = wire.prefix("space", "run/a")
REQUEST = wire.pack(c.SendMessage("run", "id", "Hello", metadata={"a": [1.5, {"b": None}], "c": "d" * 12}))


def assemble(fragments):
    return list(filter(None, map(wire.Assembler().add, fragments)))


@pytest.mark.parametrize("size", [1, wire.FRAGMENT_BYTES, wire.FRAGMENT_BYTES + 1, 5 * wire.FRAGMENT_BYTES])
def test_a_step_of_any_size_is_put_together_from_its_fragments(size):
    step = bytes(number % 251 for number in range(size))
    assert assemble(wire.fragments(PREFIX, 2**40, step)) == [(PREFIX, step)]


@given(st.lists(st.integers(0, 5), max_size=12))
def test_fragments_that_are_lost_repeated_or_mixed_never_make_a_wrong_step(order):
    steps = [
        b"".join(bytes([seq, index]) * (wire.FRAGMENT_BYTES // 2) for index in range(3)) for seq in (1, 2)
    ]
    fragments = [fragment for seq, step in enumerate(steps) for fragment in wire.fragments(PREFIX, seq, step)]
    whole = assemble([*(fragments[index] for index in order), *fragments[3:]])
    assert {step for _, step in whole} <= {*steps} and whole[-1] == (PREFIX, steps[1])


@pytest.mark.parametrize("frame", [b"", PREFIX, PREFIX + wire.VERSION, PREFIX + b"\x01" + bytes(20)])
def test_a_broadcast_that_is_not_a_fragment_is_dropped(frame):
    assert assemble([frame]) == []


@settings(max_examples=500)
@given(st.dictionaries(st.integers(0, len(REQUEST) - 1), st.integers(0, 255), max_size=3))
def test_a_damaged_request_decodes_to_a_request_or_is_refused(damage):
    data = bytes(damage.get(index, byte) for index, byte in enumerate(REQUEST))
    with suppress(RunwireError):
        assert isinstance(wire.decode(data, wire.AnyRequest), c.Request)


@pytest.mark.parametrize(
    ("text", "sent"), [("\x00é😀", "\x00é😀"), ("\ud83d\ude00", "😀"), ("a\ud83d", "a\ufffd")], ids=ascii
)
def test_any_text_can_be_sent(text, sent):
    assert wire.checked(c.AddContext("run", text)).text == sent


def test_a_value_too_deep_to_encode_is_too_large():
    value = []
    value.append(value)
    with pytest.raises(RunwireError, match="max_json_depth"):
        wire.encode(value)


def test_a_bad_id_is_refused_with_its_field_and_the_rule():
    with pytest.raises(RunwireError, match=r"Bad `run`\. An id or name is"):
        wire.checked(c.Why("a b"))


@pytest.mark.parametrize(
    ("version", "sender", "older"),
    [(1, "client", "client"), (1, "broker", "broker"), (3, "client", "broker"), (3, "broker", "client")],
)
def test_a_frame_of_another_version_is_refused_with_the_side_to_upgrade(version, sender, older):
    with pytest.raises(
        RunwireError, match=f"{sender} speaks version {version} .* Upgrade the {older}"
    ) as caught:
        wire.unframe(bytes([version]) + wire.pack([]), list[wire.Reply], sender)
    assert caught.value.code == "unsupported_version"
