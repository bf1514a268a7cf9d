"""The longer texts that the demo's scripted agents say."""

GREETING = (
    "I am a script with no model, and I type slowly so that you can interfere. "
    "Send again while I type, and this answer gives way to the new one. "
    "Start a tail in another terminal, and it shows me from my first word."
)

WELCOME = """\
## Welcome to runwire

Every agent here is a **script**, with no model. The broker, the store and the sockets are real.

Open this in a second window: each screen shows the same run at the same moment.

| Tab | Try this |
|---|---|
| A slow answer | Send while it types, in each mode. Stop it. Reload in mid-sentence |
| Tools | Answer its question. Then approve the deploy, or deny it |
| Sub-agents | Open one in the tree. Send again to start more, then stop them all at once |
| Files | Attach a file |
| A failure | Regenerate |
| Council | Ask all three, or begin with `@sceptic` |

An agent of your own is this much:

```python
@worker.agent
async def helper(turn: runwire.Turn):
    yield f"You said: {turn.text}"
```
"""

MODES = (
    "Send with **supersede**, and this answer leaves every screen. Nothing of it can land afterwards.",
    "Send with **interrupt**, or stop me, and what I have said so far stays, marked as cut short.",
    "Send with **queue**, and your message waits until I finish. Until then you can edit it or recall it.",
    "Send with **steer**, and I take your message when this paragraph ends, and then go on.",
    "Send with **reject**, and the broker refuses your message, because I am busy.",
    "Go to another tab and come back, or reload. My first word is still here, and my age is right.",
)

OPINIONS = {
    "optimist": "Yes. The tests pass, and every day that we wait costs us something.",
    "sceptic": "Not yet. Who is on call, and how do we take it back?",
    "chair": "We go ahead, once someone has tried the way back.",
}
