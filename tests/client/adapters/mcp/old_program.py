"""A stdio server of MCP's version 2025-06-18, without the SDK, so that it starts at once.

Its argument is a folder. It lists the tools in `tools.json` there, one to a page, and notes its starts and
calls in `log`.
"""

import json
import os
import sys
import time
from pathlib import Path

folder = Path(sys.argv[1])


def note(line):
    with open(folder / "log", "a") as log:
        print(line, file=log)


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def list_tools(params):
    tools, page = json.loads((folder / "tools.json").read_text()), int(params.get("cursor", 0))
    more = {"nextCursor": str(page + 1)} if page + 1 < len(tools) else {}
    return {"result": {"tools": tools[page : page + 1], **more}}


def call_tool(params):
    name, arguments = params["name"], params.get("arguments")
    note(name)
    if name == "die":
        os._exit(1)
    if name == "hang":
        time.sleep(60)
    if name == "announce":
        (folder / "tools.json").write_text(json.dumps(arguments["tools"]))
        send(method="notifications/tools/list_changed")
    if name == "fail":
        return {"error": arguments}
    text = json.dumps(dict(os.environ)) if name == "environment" else "ran"
    return {"result": {"content": [{"type": "text", "text": text}]}}


def initialize(params):
    about = {"name": "old", "version": "1"}
    return {"result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about}}


def unknown(params):
    return {"error": {"code": -32601, "message": "Method not found"}}


note(f"started {os.getpid()}")
for request in map(json.loads, sys.stdin):
    if "id" in request:
        handlers = {"initialize": initialize, "tools/list": list_tools, "tools/call": call_tool}
        send(id=request["id"], **handlers.get(request["method"], unknown)(request.get("params") or {}))
