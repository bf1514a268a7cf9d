"""Servers that are down, die, hang and come back, and what a server is given."""

import asyncio
import json
import logging
import os
import signal
import sys
from pathlib import Path

import pytest

import runwire
from runwire.adapters import mcp
from tests.support.frames import eventually

KEY = "sk-very-secret"


def is_running(pid):
    return Path(f"/proc/{pid}").exists()


async def test_a_call_that_kills_its_program_is_not_run_again_and_the_next_has_a_new_one(program, caller):
    await caller.start(program.command)
    died = await caller.call("die")
    assert (died.is_error, "may or may not have run" in died.output) == (True, True)
    assert (await caller.call("echo")).output == "ran"
    assert (program.calls, len(program.pids)) == (["die", "echo"], 2)


async def test_calls_after_a_program_died_unnoticed_share_one_new_process(program, caller, client):
    await caller.start(program.command)
    os.kill(program.pids[0], signal.SIGKILL)
    runs = [await client.create_run(agents=["caller"]) for _ in range(4)]
    sends = [run.send("Go", metadata={"name": "echo", "arguments": {}}) for run in runs]
    for sent in await asyncio.gather(*sends):
        await sent.result()
    assert (program.calls, len(program.pids)) == (["echo"] * 4, 2)


async def test_a_program_that_comes_back_with_other_tools_has_those_offered(program, caller):
    await caller.start(program.command)
    await caller.call("die")
    program.lists("other")
    assert "not run" in (await caller.call("echo")).output
    assert (list(await caller.tools()), program.calls) == (["other"], ["die"])


async def test_a_hung_program_is_killed_and_replaced(program, caller, monkeypatch):
    monkeypatch.setattr("mcp.client.stdio.PROCESS_TERMINATION_TIMEOUT", 0)
    await caller.start(program.command)
    await caller.send("hang")
    await eventually(lambda: program.calls)
    monkeypatch.setattr("runwire.adapters.mcp.server.CHECK_S", 0.05)
    await caller.run.stop()
    assert (await caller.call("echo")).output == "ran"
    assert [is_running(pid) for pid in program.pids] == [False, True]


async def test_a_server_that_is_slow_to_list_its_tools_keeps_the_call_that_it_runs(
    host, caller, client, monkeypatch
):
    await caller.start(host.url)
    other = await client.create_run(agents=["caller"])
    await other.send("Go", metadata={"name": "wait", "arguments": {}})
    await eventually(lambda: host.events)
    monkeypatch.setattr("runwire.adapters.mcp.server.CHECK_S", 0)
    await caller.call("erase")
    assert host.events == ["waiting", "erased"]


@pytest.mark.parametrize("keeps_sessions", [False, True])
async def test_an_http_server_that_goes_down_and_comes_back_is_called_again(host, caller, keeps_sessions):
    host.keeps_sessions = keeps_sessions
    await caller.start(host.url)
    sent = await caller.send("wait")
    await eventually(lambda: host.events)
    await host.down()
    assert "may or may not have run" in (await caller.parts(sent))[0].output
    assert "was not run" in (await caller.call("erase")).output
    for _ in range(2):  # the second time, no call finds it down
        await host.down()
        await host.up()
        assert (await caller.call("erase")).output == "erased by notes"
        assert host.events == ["erased"]


async def test_a_url_that_is_down_at_the_start_is_named_and_earlier_programs_end(host, program, caller):
    await host.down()
    with pytest.raises(runwire.RunwireError, match=r"127.0.0.1:\d+ did not list its tools. Start it"):
        await caller.start(program.command, host.url)
    assert not is_running(program.pids[0])


async def test_a_program_that_exits_at_the_start_is_named(caller):
    with pytest.raises(
        runwire.RunwireError, match=r"python.* did not list its tools. Check that the command"
    ):
        await caller.start([sys.executable, "-IS", "-c", ""])


async def test_no_program_outlives_a_worker_that_is_cancelled(program, caller, monkeypatch):
    monkeypatch.setattr("mcp.client.stdio.PROCESS_TERMINATION_TIMEOUT", 0)
    await caller.start(program.command)
    await caller.send("hang")
    await eventually(lambda: program.calls)
    caller.serving.cancel()
    await asyncio.wait([caller.serving])
    assert not is_running(program.pids[0])


async def test_a_program_gets_only_the_usual_variables_and_those_named(program, caller, monkeypatch):
    for name in ("OPENAI_API_KEY", "NOTES_TOKEN", "LC_TIME"):
        monkeypatch.setenv(name, "C")
    await caller.start(program.command, env=["NOTES_TOKEN"])
    environment = json.loads((await caller.call("environment")).output)
    assert environment.keys() & {"OPENAI_API_KEY", "NOTES_TOKEN", "LC_TIME"} == {"NOTES_TOKEN", "LC_TIME"}


async def test_a_key_reaches_its_server_and_no_log(host, caller, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setenv("NOTES_KEY", KEY)
    host.key = KEY
    await caller.start(host.url, api_key_variable="NOTES_KEY")
    assert not (await caller.call("erase")).is_error
    host.key = "another"
    assert (await caller.call("erase")).is_error
    assert "Not a key: Bearer [key]" in caplog.text
    assert KEY not in caplog.text + repr(await caller.run.state())


async def test_a_refused_key_is_named_by_its_variable(host, caller):
    host.key = KEY
    with pytest.raises(runwire.RunwireError, match=r"It answered 401\. Put a valid key in NOTES_KEY"):
        await caller.start(host.url, api_key_variable="NOTES_KEY")


def test_one_key_is_not_sent_to_two_servers(worker, monkeypatch):
    monkeypatch.setenv("NOTES_KEY", KEY)
    with pytest.raises(runwire.RunwireError, match="several servers"):
        mcp.offer(worker, "http://127.0.0.1:1/mcp", "http://127.0.0.1:2/mcp", api_key_variable="NOTES_KEY")
