"""THE PLACE FOR A MODEL. This stand-in follows a script: have `plan` and `respond` call yours.

`runwire.to_openai(history)` and `runwire.to_anthropic(history)` give the request's messages, and
`examples/openai_tools.py` shows the rest.
"""

import re

import runwire

KNOWN = 'I am a script. Try "read FILE", "rename OLD to NEW", "rename OLD to NEW in FILE" or "test".'


def latest(history: list[runwire.Message]) -> runwire.Message:
    """A lead's history also notes what the user sent to a sub-agent, which is not the lead's to answer."""
    return next(message for message in reversed(history) if not message.to_run_id)


async def plan(history: list[runwire.Message], files: list[str]) -> list[dict]:
    """The tasks to give to sub-agents. With none, the lead does the work."""
    text = latest(history).text
    if re.fullmatch(r"rename \S+ to \S+", text):
        names = [re.sub(r"\W", "_", file.removesuffix(".py"), flags=re.ASCII)[:40] for file in files]
        return [
            {"name": name, "text": f"{text} in {file}", "background": False}
            for name, file in zip(names, files, strict=True)
        ]
    return [{"name": "tester", "text": "run the tests", "background": True}] if text == "test" else []


async def respond(history: list[runwire.Message], tools: list[runwire.ToolSpec]):
    """Yield one response: text, and then any tool calls."""
    last = latest(history)
    if last.role == "tool":
        [result] = last.parts
        yield last.text.splitlines()[-1] if result.name == "run_tests" else last.text
    elif last.role == "context":
        yield f"{last.author} reports: {last.text}"
    elif found := re.fullmatch(r"read (.+)", last.text):
        yield runwire.ToolCall("read_file", {"path": found[1]})
    elif found := re.fullmatch(r"rename (\S+) to (\S+) in (.+)", last.text):
        yield f"I will edit {found[3]}."
        yield runwire.ToolCall("edit_file", {"path": found[3], "old": found[1], "new": found[2]})
    elif last.text == "run the tests":
        yield runwire.ToolCall("run_tests", {})
    elif last.text.startswith("@"):
        yield f"My task was to {history[0].text}."
    else:
        yield KNOWN
