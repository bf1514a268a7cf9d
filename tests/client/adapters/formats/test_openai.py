"""What `to_openai` makes of a history."""

import re
import subprocess
import sys

import pytest

from runwire import File, Message, Reasoning, Text, ToolCall, ToolResult, to_openai
from tests.support.sample_files import PDF, PNG, WAV, in_base64


def message(role, *parts, **fields):
    return Message("m", role, parts, **fields)


def note(text):
    return f"[A file that is not shown: {text}]"


def image(url):
    return [{"type": "image_url", "image_url": {"url": url}}]


@pytest.mark.parametrize(
    ("file", "content"),
    [
        (File("image/png", PNG), image(f"data:image/png;base64,{in_base64(PNG)}")),
        (File("image/png", url="https://a.example/b"), image("https://a.example/b")),
        (
            File("audio/x-wav", WAV),
            [{"type": "input_audio", "input_audio": {"data": in_base64(WAV), "format": "wav"}}],
        ),
        (
            File("application/pdf", PDF, name="a.pdf"),
            [
                {
                    "type": "file",
                    "file": {
                        "filename": "a.pdf",
                        "file_data": f"data:application/pdf;base64,{in_base64(PDF)}",
                    },
                }
            ],
        ),
        (File("Text/CSV; charset=utf-8", b"a,b", name="a.csv"), "[File: a.csv]\na,b"),
        (File("image/tiff", b"II*\0" + bytes(20), name="a.tif"), note("a.tif, image/tiff")),
        (File("application/pdf", url="https://a.example/b"), note("application/pdf, https://a.example/b")),
    ],
    ids=["image", "link", "audio", "pdf", "text", "other", "other link"],
)
def test_a_file_goes_as_the_api_allows_or_as_a_note(file, content):
    assert to_openai([message("user", file)]) == [{"role": "user", "content": content}]


def test_context_is_named_and_roles_alternate():
    history = [
        message("context", Text("It is Monday.")),
        message("user", Text("Hi")),
        message("context", Text("Hello"), agent="critic"),
        message("context", Text("Found it"), agent="researcher", author="checker"),
        message("assistant", Text("One"), Reasoning("Hm"), Text(" two")),
        message("assistant", File("image/png", b"hi")),
    ]
    assert to_openai(history) == [
        {
            "role": "user",
            "content": "[Context]\nIt is Monday.\n\nHi\n\n[From critic]\nHello\n\n[From checker]\nFound it",
        },
        {"role": "assistant", "content": "One two\n\n" + note("image/png")},
    ]


def test_a_call_has_a_safe_id_and_none_of_another_providers_data():
    call = ToolCall("add", {"a": 1}, "call_0", "c~1", provider_data={"signature": "x"})
    result = ToolResult("add", "call_0", {"sum": 1}, call_id="c~1")
    _, asked, answered = to_openai([message("assistant", call), message("tool", result)])
    id = answered["tool_call_id"]
    assert re.fullmatch("[A-Za-z0-9]{9}", id)
    assert answered["content"] == '{"sum":1}'
    assert asked["tool_calls"] == [
        {"id": id, "type": "function", "function": {"name": "add", "arguments": '{"a":1}'}}
    ]


def test_it_works_without_the_openai_package():
    code = "import sys; sys.modules['openai'] = None; import runwire; assert runwire.to_openai([]) == []"
    subprocess.run([sys.executable, "-c", code], check=True)
