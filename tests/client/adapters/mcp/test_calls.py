"""Calls to an MCP server's tools: their results, progress, cancels and approvals."""

import base64

import pytest
from mcp import types

import runwire
from runwire.adapters.mcp.results import output_and_files
from tests.support.frames import eventually
from tests.support.sample_files import PNG
from tests.support.stage import until

ENCODED_PNG = base64.b64encode(PNG).decode()


@pytest.mark.parametrize("keeps_sessions", [False, True])
async def test_a_tool_is_offered_with_its_schema_and_gives_its_result_or_error(host, caller, keeps_sessions):
    host.keeps_sessions = keeps_sessions
    await caller.start(host.url)
    add = (await caller.tools())["math/add"]
    assert (add.description, add.parameters["required"]) == ("Adds.", ["a", "b"])
    assert (await caller.call("math/add", a=1, b=2)).output == 3
    assert '"b" is a required' in (await caller.call("math/add", a=1)).output
    refused = await caller.call("refuse")
    assert (refused.is_error, "No such note" in refused.output) == (True, True)


async def test_an_image_becomes_a_file_even_past_the_sdks_limit_for_an_event(host, caller):
    host.keeps_sessions = True  # so that the result comes as an event
    await caller.start(host.url)
    result, file = await caller.parts(await caller.send("picture", encoded="AAAA", copies=500_000))
    assert (result.output, file.media_type, len(file.data)) == ("Here", "image/png", 1_500_000)


def text(words):
    return {"type": "text", "text": words}


IMAGE = {"type": "image", "data": ENCODED_PNG, "mimeType": "image/png"}
PICTURE = runwire.File("image/png", PNG)


@pytest.mark.parametrize(
    ("content", "structured", "output", "files"),
    [
        ([], None, "", []),
        ([text("a"), IMAGE, text("b")], None, "a\nb", [PICTURE]),
        ([IMAGE], {"content": [IMAGE]}, "", [PICTURE]),
        ([IMAGE], {"width": 1}, {"width": 1}, [PICTURE]),
        ([{**IMAGE, "data": "A"}], None, "[A file that the server sent could not be read]", []),
        ([{"type": "audio", "data": "YQ", "mimeType": "a/b"}], None, "", [runwire.File("a/b", b"a")]),
        ([{"type": "resource", "resource": {"uri": "x:/a", "text": "b"}}], None, "[x:/a]\nb", []),
        (
            [{"type": "resource", "resource": {"uri": "x:/a.bin", "blob": "YQ=="}}],
            None,
            "",
            [runwire.File("application/octet-stream", b"a", name="a.bin")],
        ),
        (
            [{"type": "resource_link", "name": "a", "uri": "file:///a"}],
            None,
            '{"name":"a","uri":"file:///a","type":"resource_link"}',
            [],
        ),
        ([text('{"a": 1}')], {"a": 1}, {"a": 1}, []),
        ([text("5")], {"result": "5"}, "5", []),
        ([text("1"), text("2")], {"result": [1, 2]}, [1, 2], []),
        ([text("Found one")], {"ids": [7]}, {"text": "Found one", "data": {"ids": [7]}}, []),
    ],
)
def test_all_of_a_result_is_kept_and_nothing_twice(content, structured, output, files):
    result = types.CallToolResult.model_validate({"content": content, "structuredContent": structured})
    assert output_and_files(result) == (output, files)


async def test_progress_is_shown_and_a_stop_cancels_the_call_on_the_server(host, caller):
    await caller.start(host.url)
    await caller.send("wait")
    await until(caller.run, lambda state: [call.progress for call in state.calls] == ["1 of 4"])
    await caller.run.stop()
    await eventually(lambda: host.events == ["waiting", "cancelled"])


async def test_a_call_that_times_out_is_cancelled_on_the_server(host, caller):
    host.keeps_sessions = True
    await caller.start(host.url, timeout_s=0.5)
    assert "timed out" in (await caller.call("wait")).output
    await eventually(lambda: host.events[-1:] != ["waiting"])


async def test_only_an_error_about_the_arguments_is_worded_by_the_server(program, caller, caplog):
    await caller.start(program.command)
    assert "needs a date" in (await caller.call("fail", code=-32602, message="needs a date")).output
    failed = await caller.call("fail", code=-32603, message="at /srv/secret.js")
    assert (failed.is_error, "secret" in failed.output, "secret.js" in caplog.text) == (True, False, True)


@pytest.mark.parametrize("approval", ["erase", ["er*"], True, lambda call: call.name == "erase"])
async def test_a_tool_that_needs_an_approval_runs_only_after_it(host, caller, approval):
    await caller.start(host.url, approval=approval)
    for answer, events in [(False, []), (True, ["erased"])]:
        sent = await caller.send("erase")
        (question,) = (await until(caller.run, lambda state: state.questions)).questions
        await caller.run.answer(question.id, answer)
        await sent.result()
        assert host.events == events


async def test_an_approval_that_names_no_tool_keeps_the_worker_from_serving(host, program, caller):
    with pytest.raises(runwire.RunwireError, match=r"'erse'.*echo, environment, erase"):
        await caller.start(host.url, program.command, approval=["erase", "echo", "erse"])
