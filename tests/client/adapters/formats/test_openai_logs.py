"""What `from_openai` makes of chat-completions logs."""

import pytest
from openai.types.chat import ChatCompletionMessage

from runwire import File, NewMessage, Reasoning, RunwireError, Source, Text, from_openai, to_openai
from tests.client.adapters.conversation import as_history
from tests.client.adapters.formats.provider_rules import OPENAI, check_openai, forced


def call(id, name="look", arguments="{}", **more):
    return {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}, **more}


def calling(*calls, **more):
    return {"role": "assistant", "content": None, "tool_calls": list(calls), **more}


def result(id, content="ok", **more):
    return {"role": "tool", "tool_call_id": id, "content": content, **more}


def block(type, value):
    return {"type": type, type: value}


def showing(*blocks):
    return {"role": "user", "content": list(blocks)}


def test_every_role_and_kind_of_text_that_the_openai_package_declares_is_read():
    log = [
        {"role": "system", "content": "Be brief."},
        {"role": "developer", "name": "ops", "content": [block("text", "One"), block("text", "Two")]},
        {"role": "user", "name": "ann", "content": "Hi"},
        {"role": "assistant", "content": None, "refusal": "No."},
        {"role": "assistant", "content": [block("refusal", "Never.")]},
        {"role": "assistant", "content": None, "audio": {"id": "audio_1"}},
    ]
    assert forced(OPENAI.validate_python(log)) == log
    assert from_openai(iter(log)) == [
        NewMessage("context", [Text("Be brief.")]),
        NewMessage("context", [Text("One"), Text("\n\nTwo")], author="ops"),
        NewMessage("user", [Text("Hi")], author="ann"),
        NewMessage("assistant", [Text("No.")]),
        NewMessage("assistant", [Text("Never.")]),
        NewMessage("assistant", ""),
    ]


def test_the_packages_own_objects_are_read_also_inside_a_dict():
    page = {"url": "https://a.example", "title": "A", "start_index": 0, "end_index": 1}
    answer = ChatCompletionMessage(
        role="assistant",
        reasoning_content="Hmm",
        audio={"id": "a", "data": "", "expires_at": 0, "transcript": "Spoken"},
        annotations=[block("url_citation", page)],
        tool_calls=[call("a"), {"id": "b", "type": "custom", "custom": {"name": "sql", "input": "SELECT"}}],
    )
    results = [result("a"), result("b")]
    first, *_ = from_openai([answer, *results])
    assert first.content[:3] == [Reasoning("Hmm"), Text("Spoken"), Source("https://a.example", "A")]
    second, *_ = from_openai([calling(*answer.tool_calls), *results])
    for calls in (first.content[3:], second.content):
        assert [(c.name, c.arguments) for c in calls] == [("look", {}), ("sql", {"input": "SELECT"})]


@pytest.mark.parametrize(
    ("type", "value", "file"),
    [
        ("image_url", {"url": "data:image/png;base64,aGk=", "detail": "low"}, File("image/png", b"hi")),
        ("image_url", "DATA:image/png;BASE64,aG\r\nk", File("image/png", b"hi")),
        ("image_url", {"url": "data:image/svg+xml,%3Csvg/>"}, File("image/svg+xml", b"<svg/>")),
        ("image_url", {"url": "https://a.test/b.png?c=d"}, File("image/png", url="https://a.test/b.png?c=d")),
        ("image_url", {"url": "https://a.test/b.html"}, File("image/jpeg", url="https://a.test/b.html")),
        ("input_audio", {"data": "aGk=", "format": "mp3"}, File("audio/mpeg", b"hi")),
        ("input_audio", {"data": "aGk=", "format": "wav"}, File("audio/wav", b"hi")),
        ("file", {"file_data": "data:text/csv;base64,aGk="}, File("text/csv", b"hi")),
        ("file", {"file_data": "aGk=", "filename": "a.pdf"}, File("application/pdf", b"hi", name="a.pdf")),
        ("file", {"file_data": "https://a.test/b.pdf"}, File("application/pdf", url="https://a.test/b.pdf")),
        ("file", {"file_id": "f1"}, File("application/octet-stream", url="openai-file:f1", name="f1")),
    ],
)
def test_a_file_is_decoded_and_a_link_stays_one(type, value, file):
    assert from_openai([showing(block(type, value))]) == [NewMessage("user", [file])]


@pytest.mark.parametrize(
    ("logged", "arguments"),
    [
        ('{"a": 1}', {"a": 1}),
        ({"a": 1}, {"a": 1}),
        (" ", {}),
        (None, {}),
        ('{"a": "cut', '{"a": "cut'),
        pytest.param("[" * 100_000, "[" * 100_000, id="deep"),
        ('{"a": 1' + "0" * 30 + "}", '{"a": 1' + "0" * 30 + "}"),
    ],
)
def test_arguments_are_parsed_or_kept_as_text_and_always_make_a_valid_request(logged, arguments):
    messages = from_openai([calling(call("a", arguments=logged)), result("a")])
    assert messages[0].content[0].arguments == arguments
    check_openai(to_openai(as_history(messages)))


@pytest.mark.parametrize(
    "log",
    [
        [calling(call("1", "a"), call("2", "b")), result("2", "b"), result("1", "a")],
        [calling(call("0", "a"), call("0", "b")), result("0", "a"), result("0", "b")],
        [calling(call("0", "a")), result("0", "a"), calling(call("0", "b")), result("0", "b")],
        [calling(call(None, "a"), call("", "b")), result(None, "a"), result("made-up", "b")],
        [calling(call(None, "a"), call(None, "b")), result(None, "b", name="b"), result("", "a", name="a")],
        [calling(call(1, "a"), call(2, "b")), result("2", [block("text", "b")]), result(None, "a")],
        [
            {"role": "assistant", "content": None, "function_call": {"name": "a", "arguments": "{}"}},
            {"role": "function", "name": "a", "content": "a"},
            calling(call("1", "b"), function_call={"name": "b", "arguments": "{}"}),
            result("1", "b"),
        ],
    ],
)
def test_each_result_finds_its_call_whatever_the_ids(log):
    request = to_openai(as_history(from_openai(log)))
    check_openai(request)
    names = {c["id"]: c["function"]["name"] for message in request for c in message.get("tool_calls", ())}
    results = [(names[m["tool_call_id"]], m["content"]) for m in request if m["role"] == "tool"]
    assert results == [("a", "a"), ("b", "b")]


def test_what_a_provider_wants_back_with_a_call_goes_back():
    log = [calling(call("a", extra_content={"signature": "s"}), reasoning_content="Hmm"), result("a")]
    _, asked, _ = to_openai(as_history(from_openai(log)))
    assert (asked["reasoning_content"], asked["tool_calls"][0]["extra_content"]) == (
        "Hmm",
        {"signature": "s"},
    )


@pytest.mark.parametrize(
    ("bad", "said"),
    [
        ("Hi", "is an object"),
        ({"content": "Hi"}, "`role` is one of system, "),
        ({"role": "robot", "content": "Hi"}, "`role` is one of"),
        ({"role": "user", "content": 5}, r"got `int` - at `\$.content`"),
        ({"role": "user", "content": object()}, "cannot be encoded"),
        (showing(block("hologram", "x")), "hologram"),
        (showing({"type": "text"}), "`text` that is empty"),
        (showing(block("image_url", "data:image/png;base64,*")), "not base64"),
        (showing(block("image_url", "data:image/png")), "without a comma"),
        (showing(block("image_url", "https://[")), "URL"),
        ({"role": "user", "tool_calls": [call("b")]}, "Only an `assistant`"),
        (calling({"id": "b"}), "has a `name`"),
        (calling(call("b")), "call of 'look' has no result"),
        (calling(call("a")), "call of 'look' has no result"),
        (result("b"), "no call before it"),
        ({"role": "user", "text": "Hi", "name": "ann"}, "'text' but no `content`"),
        ({"role": "user", "content": "", "parts": [{"text": "Hi"}]}, "'parts' but no `content`"),
        ({"role": "tool", "tool_call_id": "a", "output": "4"}, "'output' but no `content`"),
    ],
)
def test_bad_input_is_refused_by_the_place_of_its_message(bad, said):
    with pytest.raises(RunwireError, match=rf"`messages\[1\]`.*{said}") as raised:
        from_openai([{"role": "user", "content": "Hi"}, bad, calling(call("a")), result("a")])
    assert raised.value.code == "invalid"


@pytest.mark.parametrize("bad", [None, "[]", {"messages": []}])
def test_what_is_not_a_list_is_refused(bad):
    with pytest.raises(RunwireError, match="Give the list"):
        from_openai(bad)
