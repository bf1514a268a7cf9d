"""A large file that a tool gives is stored once, stays out of views, and lasts as long as its message."""

import pytest

from runwire import Call, File, ToolCall
from tests.support.frames import eventually
from tests.support.sample_files import png

SCREEN = File("image/png", png(padding=160_000), name="screen.png")


@pytest.fixture
async def run(worker, serve, client):
    """A run in which two calls have each given `SCREEN`."""

    @worker.tool
    async def look(call: Call) -> None:
        await call.finish("Seen", files=[SCREEN])

    @worker.agent
    async def helper(turn):
        await turn.call_tools([ToolCall("look", {})])
        await (await turn.report_call(ToolCall("own", {}))).finish("Seen", files=[SCREEN])

    await serve(worker)
    run = await client.create_run(agents=["helper"])
    await (await run.send("Look")).result()
    return run


@pytest.fixture
def copies(site):
    noise = SCREEN.data[100:200]
    return lambda: sum(noise in bytes(value) for (value,) in site.query("SELECT value FROM records"))


async def with_role(run, role):
    return [message for message in (await run.state()).messages if message.role == role]


async def files_given(run):
    return [(await run.message(message.id)).parts[1:] for message in await with_role(run, "tool")]


async def test_it_is_stored_once_and_left_out_of_views(run, copies):
    shown = [message.parts[1] for message in await with_role(run, "tool")]
    assert [(file.name, file.data) for file in shown] == [(SCREEN.name, None)] * 2
    assert await files_given(run) == [(SCREEN,)] * 2
    assert copies() == 1


async def test_a_fork_and_an_appended_export_have_it_after_their_source_is_deleted(run, client):
    fork = await run.fork()
    imported = await client.create_run(agents=["helper"])
    await imported.append([message async for message in run.export()])
    await run.delete()
    assert await files_given(fork) == await files_given(imported) == [(SCREEN,)] * 2


async def test_it_is_erased_with_the_last_call_that_gave_it(run, copies):
    first, second = await with_role(run, "assistant")
    await run.delete_message(first.id)
    assert await files_given(run) == [(SCREEN,)]
    await run.delete_message(second.id)
    await eventually(lambda: copies() == 0)
