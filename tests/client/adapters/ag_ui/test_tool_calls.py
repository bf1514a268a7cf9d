"""An AG-UI server's tool calls: their names, ids, arguments and files."""

import re

import pytest

from runwire import File
from tests.client.adapters.ag_ui.scripts import WHOLE, calls, contents, finished, interrupted, returns
from tests.client.adapters.conversation import answer, answering, results
from tests.client.adapters.model_server import HOLD
from tests.support.sample_files import PDF, PNG, in_base64
from tests.support.stage import until

IMAGE = {"type": "image", "source": {"type": "data", "value": in_base64(PNG), "mimeType": "image/png"}}


async def test_arguments_show_as_they_are_written(server, run):
    server.play([calls("own", '{"a":'), calls(None, '"b'), HOLD])
    await run.send("Hi")
    await until(run, lambda state: [(d.name, d.text) for d in state.call_drafts] == [("own", '{"a":"b')])


async def test_a_name_that_providers_refuse_is_offered_as_another_and_called_by_it(server, run):
    def calls_the_first_tool(request):
        return [calls(request["tools"][0]["name"], '{"chars":2}'), finished()]

    server.play(calls_the_first_tool, WHOLE)
    await answer(run)
    await answer(run)
    assert await results(run) == [("files.read", "xx", False)]
    offered = server.requests[0]["tools"][0]["name"]
    assert re.fullmatch(r"[\w-]+", offered)
    assert server.requests[2]["messages"][1]["toolCalls"][0]["function"]["name"] == offered


async def test_kimis_ids_go_back_as_they_came(server, run):
    server.play([calls("own", id="functions.own:0"), returns("Done", "functions.own:0"), *WHOLE], WHOLE)
    await answer(run)
    await answer(run)
    _, call, result, *_ = server.requests[1]["messages"]
    assert call["toolCalls"][0]["id"] == result["toolCallId"] == "functions.own:0"


async def test_a_call_that_the_server_has_run_is_not_run_by_a_worker_with_that_tool(server, run, ran):
    server.play([calls("look"), returns("Mine"), *WHOLE])
    await answer(run)
    assert (await results(run), ran) == ([("look", "Mine", False)], [])


@pytest.mark.parametrize("is_approved", [True, False])
async def test_a_workers_call_that_the_server_asks_about_runs_only_once_approved(
    server, run, ran, is_approved
):
    server.play([calls("look"), interrupted(toolCallId="c")], WHOLE)
    (question,), _ = await answering(run, "Hi", is_approved)
    assert (question.prompt, len(ran)) == ("Allow look?", is_approved)
    assert server.requests[1]["resume"][0]["payload"] == {"approved": is_approved}


async def test_a_workers_file_goes_to_the_server_as_a_file_now_and_in_later_turns(server, run):
    server.play([calls("look"), finished()], WHOLE)
    await answer(run)
    await answer(run)
    _, now, later = server.requests
    assert contents(now)[2] == contents(later)[2] == [{"type": "text", "text": "Seen"}, IMAGE]


async def test_a_servers_files_are_stored_as_files(server, run):
    link = {"type": "document", "source": {"type": "url", "value": "https://a.test/b"}}
    broken = {"type": "image", "source": IMAGE["source"] | {"value": "x"}}
    server.play([calls("own"), returns([IMAGE | {"metadata": {"filename": "a.png"}}, link, broken]), *WHOLE])
    await answer(run)
    result, image, linked = (await run.state()).messages[2].parts
    assert (image, linked.url) == (File("image/png", PNG, name="a.png"), "https://a.test/b")
    assert in_base64(PNG) not in result.output


async def test_a_file_goes_as_what_its_bytes_are(server, run):
    await answer(run, files=[File("application/vnd.ms-excel", "naïve,café\n".encode("utf-16"), name="a.csv")])
    assert contents(server.requests[0]) == ["Hi\n\n[File: a.csv]\nnaïve,café\n"]
    await answer(run, files=[File("text/plain", PNG), File("image/png", PDF, name="b")])
    _, image, pdf = contents(server.requests[1])[-1]
    assert (image, pdf["type"], pdf["source"]["mimeType"]) == (IMAGE, "document", "application/pdf")
