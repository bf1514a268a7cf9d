"""AG-UI events for a scripted server to send, ways to read the requests that it got, and a screen."""

from tests.client.adapters.model_server import event
from tests.support.stage import until


def finished(**fields):
    return event(type="RUN_FINISHED", threadId="t", runId="r", **fields)


def interrupted(**interrupt):
    return finished(outcome={"type": "interrupt", "interrupts": [{"id": "i", "reason": "ask", **interrupt}]})


def failed(message, **fields):
    return event(type="RUN_ERROR", message=message, **fields)


def says(delta, id="m", **fields):
    return event(type="TEXT_MESSAGE_CHUNK", messageId=id, delta=delta, **fields)


def calls(name, arguments="{}", id="c", **fields):
    return event(type="TOOL_CALL_CHUNK", toolCallId=id, toolCallName=name, delta=arguments, **fields)


def returns(content, id="c"):
    return event(type="TOOL_CALL_RESULT", messageId=f"{id}.result", toolCallId=id, content=content)


def snapshot(*messages):
    return event(type="MESSAGES_SNAPSHOT", messages=messages)


def assistant(content, id="m", **fields):
    return {"id": id, "role": "assistant", "content": content, **fields}


HALF = says("Half")
WHOLE = [HALF, finished()]


def contents(request):
    return [message["content"] for message in request["messages"]]


async def run_on_screen(run, output):
    """Give the next call for a screen this output, and return its name and arguments."""
    (call,) = (await until(run, lambda state: any(call.client for call in state.calls))).calls
    assert await run.claim_call(call.id)
    await run.finish_call(call.id, output)
    return call.name, call.arguments
