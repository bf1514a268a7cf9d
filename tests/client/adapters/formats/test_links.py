"""A file's address reaches another program only if it is on the public web."""

import pytest
from acp import schema

from runwire import File, Message, Text, to_anthropic, to_openai
from runwire.adapters.acp.prompts import to_prompt
from runwire.adapters.ag_ui.messages import to_ag_ui
from runwire.adapters.langgraph.messages import to_langchain
from runwire.adapters.pydantic_ai.messages import to_pydantic_ai

CONVERTERS = [
    to_openai,
    to_anthropic,
    to_ag_ui,
    to_langchain,
    to_pydantic_ai,
    lambda messages: to_prompt([], messages, schema.PromptCapabilities(image=True)),
]
PRIVATE = [
    *(
        "file:///secret",
        "FILE:/secret",
        " file:///secret",
        "/secret",
        "~/secret",
        "C:\\secret",
        "//host/secret",
    ),
    *("ftp://a.example/secret", "s3://bucket/secret", "jar:file:/secret", "https:/secret", "blob:secret"),
    *(
        f"http://{host}/secret"
        for host in ("localhost", "a.localhost.", "db:5432", "db.internal", "10.0.0.1")
    ),
    *(
        f"http://{host}/secret"
        for host in ("127.1", "0x7f.0x1", "[::1]", "[::ffff:10.0.0.1]", "a.example@[::1]")
    ),
    *(f"http://{host}/secret" for host in ("nas.lan", "[::127.0.0.1]", "[64:ff9b::a00:1]", "[fec0::1]")),
    "http://127.0.0.1\\@a.example/secret",
    "https://a.example/\nfile:///secret",
]


def passed_on(convert, url):
    files = tuple(File(kind, url=url) for kind in ("image/png", "application/pdf", "text/plain"))
    return str(convert([Message("a", "assistant", (Text("Hi"), *files)), Message("u", "user", files)]))


@pytest.mark.parametrize("convert", CONVERTERS)
def test_any_other_becomes_a_note_without_the_address(convert):
    for url in PRIVATE:
        assert "secret" not in (request := passed_on(convert, url)) and "not shown" in request, url
    for url in ("https://a.example/b?c=d", "HTTP://me:pw@a_b.example:8080"):
        assert url in passed_on(convert, url)
