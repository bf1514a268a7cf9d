"""An ACP program's tool calls as they arrive, and the files in them and in prompts."""

import json

import pytest

from runwire import File
from tests.client.adapters.acp.scripts import calls, play
from tests.client.adapters.conversation import answer
from tests.support.sample_files import PDF, PNG, in_base64
from tests.support.stage import until

DATA = in_base64(PNG)
IMAGE = {"type": "image", "mimeType": "image/png", "data": DATA}
BLOB = {"type": "resource", "resource": {"uri": "file:///a/dot.png", "mimeType": "image/png", "blob": DATA}}
ANTHROPICS = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": DATA}}


@pytest.mark.parametrize(
    "fields",
    [
        {"content": [{"type": "content", "content": IMAGE}], "rawOutput": [ANTHROPICS]},
        {"content": [{"type": "content", "content": BLOB}]},
        {"rawOutput": {"result": {"content": [IMAGE]}}},
        {"rawOutput": [ANTHROPICS]},
    ],
)
async def test_a_calls_image_is_a_file_in_the_transcript_and_in_a_recap(run, heard, fields):
    await (await run.send(play(calls(**fields)), id="script")).result()
    _, call, result = (await run.state()).messages
    assert [(file.media_type, file.data) for file in result.parts[1:]] == [("image/png", PNG)]
    assert DATA not in str([call.parts, result.text])
    await run.delete_message("script")
    await answer(run)
    recap = heard("session/prompt")[-1]["params"]["prompt"]
    assert [block for block in recap if DATA in str(block)] == [IMAGE]


async def test_a_recap_says_that_a_calls_image_is_left_out(run, heard, tmp_path):
    await (await run.send(play(calls(rawOutput=IMAGE)), id="script")).result()
    await run.delete_message("script")
    (tmp_path / "model.json").write_text(json.dumps({"reply": {"error": {"code": -32602, "message": "No"}}}))
    await answer(run)
    assert "not shown" in str(heard("session/prompt")[-1])


async def test_a_binary_resource_in_an_answer_is_a_file(run):
    drawn = await answer(run, play({"sessionUpdate": "agent_message_chunk", "content": BLOB}))
    assert drawn.parts == (File("image/png", PNG, name="dot.png"),)


async def test_a_file_goes_as_what_its_bytes_are(run, heard):
    yaml = File("application/x-yaml", b"a: 1", name="a.yaml")
    await answer(run, files=[File("application/octet-stream", PNG), yaml, File("image/png", PDF)])
    _, image, text, note = heard("session/prompt")[0]["params"]["prompt"]
    assert (image, text["text"]) == (IMAGE, "[File: a.yaml]\na: 1")
    assert "not shown" in note["text"]


async def test_a_call_whose_arguments_are_yet_to_come_is_a_draft(run):
    await run.send("draft")
    (draft,) = (await until(run, lambda state: state.call_drafts)).call_drafts
    assert draft.name == "Write"
