"""A lead and its helpers. Both are `resumable`, so a turn goes on after a quit and a relaunch."""

import model
from tools import folder_of, worker

import runwire


@worker.agent(resumable=True)
async def helper(turn: runwire.Turn):
    """The usual tool loop. It keeps nothing of its own, so it can start again at any point."""
    while True:
        calls = []
        async for item in model.respond(await turn.history(), await turn.tools()):
            if isinstance(item, str):
                await turn.write(item)
            else:
                calls.append(item)
        if not calls:
            return
        await turn.call_tools(calls)


@worker.agent(resumable=True)
async def lead(turn: runwire.Turn):
    tasks = await plan(turn)
    if not tasks:
        await helper(turn)
        return
    # With the same key, the attempt after a relaunch finds the child that the last one spawned.
    children = [await turn.spawn("helper", **task, key=str(number)) for number, task in enumerate(tasks)]
    await turn.write(f"I gave this to {len(children)} of my helpers.")
    for task, child in zip(tasks, children, strict=True):
        try:
            result = "At work in the background." if task["background"] else await child.result()
        except runwire.TurnEnded as ended:
            result = ended.message
        await turn.write(f"\n  {child.name}: {result}")


async def plan(turn: runwire.Turn) -> list[dict]:
    """Ask once for each message: after a relaunch, a model would plan something else."""
    if not turn.checkpoint or turn.checkpoint["generation"] != turn.generation:
        files = sorted(file.name for file in folder_of(turn).glob("*.py"))
        tasks = await model.plan(await turn.history(), files)
        await turn.save_checkpoint({"generation": turn.generation, "tasks": tasks})
    return turn.checkpoint["tasks"]
