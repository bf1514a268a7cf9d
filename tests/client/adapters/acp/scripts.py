"""Scripts for `acp_program.py` to play, and ways to read the prompts that it heard."""

import json


def play(*updates, **script):
    """The message that has the program send these updates, and then the script's `lines` and `reply`."""
    return "play " + json.dumps({"updates": updates, **script})


def says(text, kind="agent_message_chunk"):
    return {"sessionUpdate": kind, "content": {"type": "text", "text": text}}


def calls(**fields):
    return {"sessionUpdate": "tool_call", "toolCallId": "1", "title": "look", "status": "completed", **fields}


def stops(reason, **fields):
    return {"result": {"stopReason": reason, **fields}}


def error(message, code=-32603, **fields):
    return {"error": {"code": code, "message": message, **fields}}


def told(prompt):
    """The texts of a prompt's recap, and then its own."""
    *recap, last = (block["text"] for block in prompt["params"]["prompt"])
    return [*(json.loads(line)["text"] for line in recap[1:]), last]


def place(prompt):
    return prompt["pid"], prompt["params"]["sessionId"]
