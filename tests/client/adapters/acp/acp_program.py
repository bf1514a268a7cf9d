"""An ACP program that does what each prompt's last text says, also what the `acp` package would not.

It appends all that it is sent to `heard.jsonl` in its folder. If there is a `model.json`, it refuses a prompt
when the session holds what that model does not take: see `is_refused`.
"""

import json
import os
import subprocess
import sys
from itertools import count

SESSIONS = count()
MEMORIES = {}


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def hear():
    message = json.loads(sys.stdin.readline() or sys.exit())
    with open("heard.jsonl", "a") as heard:
        print(json.dumps({"pid": os.getpid(), **message}), file=heard)
    return message


def answer(session, word, rest):
    def tell(**update):
        send(method="session/update", params={"sessionId": session, "update": update})

    def say(text="", kind="agent_message_chunk", **block):
        tell(sessionUpdate=kind, content=block or {"type": "text", "text": text})

    def ask(id, kinds=("allow_once",), label=None, **call):
        options = [{"optionId": str(n), "name": label or kind, "kind": kind} for n, kind in enumerate(kinds)]
        params = {"sessionId": session, "toolCall": {"toolCallId": id, **call}, "options": options}
        send(id=id, method="session/request_permission", params=params)

    if word == "think":
        say("Hmm.", "agent_thought_chunk")
    say("Half")
    match word:
        case "draw":
            say(type="image", mimeType="image/png", data=rest)
        case "where":
            say(json.dumps([os.getcwd(), sorted(os.environ)]))
        case "sees":
            say(json.dumps([os.path.exists(path) for path in rest.split()]))
        case "long":
            say("x" * int(rest))
        case "tell":
            for update in json.loads(rest):
                tell(**update)
        case "permit":  # it says the kind of the option that it is given
            earlier, request = json.loads(rest)
            for update in earlier:
                tell(toolCallId="1", **update)
            ask("1", **request)
            chosen = hear()["result"]["outcome"].get("optionId")
            tell(sessionUpdate="tool_call_update", toolCallId="1", status="completed")
            say(request["kinds"][int(chosen)] if chosen else "cancelled")
        case "work":
            tell(sessionUpdate="tool_call", toolCallId="1", title="build", status="in_progress")
            hear() if rest == "on" else os._exit(3)
            return "cancelled"
        case "draft":
            tell(sessionUpdate="tool_call", toolCallId="1", title="Write", status="pending", rawInput={})
            hear()
            return "cancelled"
        case "print":
            print(rest, flush=True)
        case "refuse":
            raise ValueError(rest)
        case "die":
            os._exit(3)
        case "orphan":  # its child keeps both pipes, for as long as the other side does
            subprocess.Popen(["sh", "-c", "cat; :"], start_new_session=True)
            os._exit(3)
        case "hold":
            hear()
            say("Late")
            return "cancelled"
        case "ask":
            ask("open", title="deploy")
            hear(), hear()
            ask("late", title="deploy")
            hear()
            return "cancelled"
        case "deaf":
            while True:
                hear()
    return "end_turn"


def is_refused(model, memory):
    text = "".join(block.get("text", "") for block in memory)
    has_image = any(block["type"] == "image" for block in memory)
    return len(text) > model.get("max_chars", 10**9) or has_image or "forbidden" in text


def play(session, script):
    """Send a script's `updates` and `lines`, and return its `reply`. With `hold`, first wait for a cancel."""
    for update in script.get("updates", ()):
        send(method="session/update", params={"sessionId": session, "update": update})
    for line in script.get("lines", ()):
        print(line, flush=True)
    if script.get("hold"):
        hear()
    return script.get("reply", {"result": {"stopReason": "end_turn"}}) or os._exit(3)


def reply(method, params):
    if method == "initialize":
        capabilities = {"promptCapabilities": {"image": True}}
        return {"result": {"protocolVersion": 1, "agentCapabilities": capabilities}}
    if method == "session/new":
        return {"result": {"sessionId": str(next(SESSIONS))}}
    session = params["sessionId"]
    memory = MEMORIES[session] = MEMORIES.get(session, []) + params["prompt"]
    if os.path.exists("model.json"):
        with open("model.json") as file:
            if is_refused(model := json.load(file), memory):
                return play(session, model)
    text = [block["text"] for block in params["prompt"] if block["type"] == "text"][-1]
    word, _, rest = text.partition(" ")
    if word == "play":
        return play(session, json.loads(rest))
    usage = {"inputTokens": 5, "outputTokens": 2, "totalTokens": 7}
    return {"result": {"stopReason": answer(session, word, rest), "usage": usage}}


if __name__ == "__main__":
    while request := hear():
        if "id" in request:
            try:
                send(id=request["id"], **reply(request["method"], request["params"]))
            except ValueError as error:
                send(id=request["id"], error={"code": -32603, "message": str(error)})
