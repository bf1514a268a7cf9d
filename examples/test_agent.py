"""An agent's unit test, on a real broker in a temporary folder. It needs pytest-asyncio.

pytest examples/test_agent.py
"""

import pytest

import runwire
from runwire_broker.testing import serve

worker = runwire.Worker()


@worker.agent
async def waiter(turn: runwire.Turn):
    drink = await turn.ask("What would you like?", choices=["tea", "coffee"])
    yield f"One {drink}, coming up."


@pytest.mark.asyncio
@pytest.mark.parametrize("drink", ["tea", "coffee"])
async def test_the_waiter_brings_what_was_chosen(drink):
    async with serve(worker) as client:
        run = await client.create_run(agents=["waiter"])
        async with run.watch() as view:
            sent = await run.send("I am thirsty")
            [question] = (await view.until(lambda state: state.activity != "working")).questions
        await run.answer(question.id, drink)
        [answer] = await sent.result()
    assert answer.text == f"One {drink}, coming up."
