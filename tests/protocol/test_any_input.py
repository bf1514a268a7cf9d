"""Each parser gives a value or its own error, whatever it is fed."""

from contextlib import suppress

from hypothesis import example, given
from hypothesis import strategies as st

from runwire import Message, RunwireError, Text, visible_text
from runwire.config.addresses import Address
from runwire_broker.settings import Settings, load
from runwire_protocol import wire
from runwire_protocol.messages.code_blocks import LINE_CHARS, advance
from runwire_protocol.replicas.tail import trim

any_text = st.text(st.characters(exclude_categories=()) | st.sampled_from("\udc80\x00019.e-"), max_size=8)
names = st.sampled_from(Settings.__struct_fields__)
markdown = st.lists(st.sampled_from([*"`~\n\r \ta", "```", "~~~", "\n```\n", " " * LINE_CHARS])).map("".join)
hosts = st.sampled_from(["127.0.0.1", "[::1]", "*", "broker.example", "a_b-c"])


@given(st.lists(st.binary(), max_size=5), st.binary(min_size=1))
def test_junk_between_broadcasts_harms_no_later_step(junk, step):
    assembler, prefix = wire.Assembler(), wire.prefix("space", "feed")
    for data in junk:
        assembler.add(data)
        assembler.add(prefix + wire.VERSION + data)
    *_, last = map(assembler.add, wire.fragments(prefix, 1, step * wire.FRAGMENT_BYTES))
    assert last == (prefix, step * wire.FRAGMENT_BYTES)


@given(st.lists(st.tuples(st.integers(0, 2**64 - 1), st.text(), st.text(), st.binary())))
def test_a_frame_gives_back_its_envelopes(items):
    found = wire.unframe(wire.frame(map(wire.pack, items)), list[wire.WireRequest])
    assert [(e.number, e.space, e.id, wire.decode(e.request, bytes)) for e in found] == items


@given(hosts, st.integers(0, 65535))
def test_an_address_reads_back_as_it_was_written(host, port):
    assert Address.parse(str(Address(host, port))) == (host, port)


@given(st.sampled_from(["", "tcp://"]), hosts | any_text, st.integers(-1, 10**5).map(str) | any_text)
def test_any_text_is_an_address_with_a_real_port_or_is_refused(scheme, host, port):
    with suppress(RunwireError):
        address = Address.parse(f"{scheme}{host}:{port}")
        assert 0 <= address.port <= 65535 and Address.parse(str(address)) == address
        assert address.is_loopback == (host in ("127.0.0.1", "[::1]"))


@given(names | any_text, any_text | st.integers() | st.floats() | st.booleans() | st.lists(st.none()))
@example("lease_s", "\udc80")
@example("data", "a\x00")
def test_any_flag_or_variable_gives_usable_settings_or_is_refused(name, value):
    for flags, environment in [({name: value}, {}), ({}, {f"RUNWIRE_{name.upper()}": str(value)})]:
        with suppress(RunwireError):
            settings = load(flags, environment)
            assert 0 < settings.limits.lease_s <= 1e9 and "\x00" not in settings.data


@given(name=names, value=st.binary() | st.text("01.e_-x\"'[]{}=\n#").map(str.encode))
def test_any_file_gives_settings_or_is_refused(tmp_path_factory, name, value):
    file = tmp_path_factory.getbasetemp() / "any.toml"
    file.write_bytes(name.encode() + b" = " + value)
    with suppress(RunwireError):
        assert isinstance(load({}, {}, file), Settings)


@given(markdown, markdown)
def test_the_open_code_block_does_not_depend_on_where_the_text_was_split(first, second):
    assert advance(*advance(None, "", first), second) == advance(None, "", first + second)


@given(markdown, st.integers(1, 50))
def test_text_with_no_hidden_label_is_all_shown_wherever_it_is_cut(text, keep):
    message = Message("m", "assistant", (Text(text),))
    assert visible_text(message) == text
    assert visible_text(trim(message, keep)).endswith(text[-keep:])
