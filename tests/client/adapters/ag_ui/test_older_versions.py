"""A server on AG-UI 0.x."""

from runwire import File, Reasoning, Text
from tests.client.adapters.ag_ui.scripts import HALF, assistant, calls, contents, finished, snapshot
from tests.client.adapters.conversation import answer, answering
from tests.client.adapters.model_server import event
from tests.support.sample_files import PNG, in_base64


async def test_its_events_are_read(server, run):
    thinking = [
        event(type=f"THINKING_TEXT_MESSAGE_{step}", delta="A") for step in ("START", "CONTENT", "END")
    ]
    reasoning = [
        event(type="REASONING_MESSAGE_START", messageId="r", role="assistant"),
        event(type="REASONING_MESSAGE_CONTENT", messageId="r", delta="B"),
    ]
    server.play([*thinking, *reasoning, HALF, finished(outcome="success")])
    assert (await answer(run)).parts == (Reasoning("AB"), Text("Half"))


async def test_langgraphs_earlier_server_gets_an_answer_by_id_as_it_takes_false_for_none(server, run):
    id = "f" * 32
    raw = f"Interrupt(value={{'message': 'Sure?'}}, id='{id}')"
    asks = event(type="CUSTOM", name="on_interrupt", value='{"message": "Sure?"}', rawEvent=raw)
    server.play([asks, finished()], [HALF, finished()])
    (question,), _ = await answering(run, "Hi", False)
    assert question.prompt == "Sure?"
    assert server.requests[1]["forwardedProps"] == {"command": {"resume": {id: False}}}


async def test_a_request_that_it_refuses_is_made_in_its_form(server, run):
    def refusing_what_is_new(response):
        def respond(request):
            if "protocolVersion" in request:
                return 422, "Extra inputs are not permitted"
            return response(request["messages"])

        return respond

    thought = {"id": "r", "role": "reasoning", "content": "Hmm."}
    first = refusing_what_is_new(lambda sent: [snapshot(*sent, thought), calls("look"), finished()])
    server.play(first, first, refusing_what_is_new(lambda sent: [snapshot(assistant("Seen")), finished()]))
    sent = await answer(run, files=[File("image/png", PNG, name="a.png")], annotations={"a": 1})
    assert sent.text == "Seen"
    image = {"type": "binary", "mimeType": "image/png", "data": in_base64(PNG), "filename": "a.png"}
    user, _, result = contents(server.requests[-1])
    assert (user, result) == ([{"type": "text", "text": "Hi"}, image], "Seen\n\n[A file is left out here.]")
    assert server.requests[1]["messages"][0].keys() == {"id", "role", "content"}
