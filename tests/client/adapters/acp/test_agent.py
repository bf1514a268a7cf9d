"""An ACP program as an agent: its sessions, its process, its folder and its failures."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from structlog.testing import capture_logs

from runwire import File, Message, NewMessage, Reasoning, RunwireError, Text, Worker
from runwire.adapters import acp
from runwire.adapters.acp import process, prompt_relay
from runwire.adapters.acp.prompts import split_unanswered
from runwire.config.state_folder import state_folder
from tests.client.adapters.acp import acp_program
from tests.client.adapters.acp.scripts import place, told
from tests.client.adapters.conversation import answer, failure, results
from tests.support.frames import eventually
from tests.support.needs import ROOT
from tests.support.processes import WorkerProcess
from tests.support.sample_files import PNG, in_base64
from tests.support.stage import until


async def start_speaking(run, text):
    await run.send(text)
    await until(run, lambda state: state.messages[-1].text == "Half")


async def test_a_run_keeps_one_process_and_session_which_is_told_only_what_is_new(run, heard, client):
    await answer(run, "One")
    await answer(run, "Two")
    await answer(await client.create_run(agents=["assistant"]), "Elsewhere")
    first, second, other = heard("session/prompt")
    assert place(first) == place(second)
    assert told(second) == ["Two"]
    assert other["pid"] != first["pid"]


async def test_a_regenerate_gets_a_new_session_without_the_old_answer(run, heard):
    await answer(run, "One")
    await answer(run, "Two")
    await (await run.regenerate()).result()
    _, old, new = heard("session/prompt")
    assert new["pid"] == old["pid"]
    assert place(new) != place(old)
    assert told(new) == ["One", "Half", "Two"]


async def test_thoughts_are_reasoning_and_tokens_are_counted(run):
    assert (await answer(run, "think")).parts == (Reasoning("Hmm."), Text("Half"))
    usage = (await run.state()).usage
    assert (usage.input_tokens, usage.output_tokens) == (5, 2)


async def test_tokens_that_come_in_updates_are_counted_once(run, heard):
    counts = [{"inputTokens": 10, "outputTokens": 1, "totalTokens": 11}, {"inputTokens": 3, "totalTokens": 9}]
    await answer(run, "tell " + json.dumps([{"sessionUpdate": "token_usage", "usage": c} for c in counts]))
    usage = (await run.state()).usage
    assert (usage.input_tokens, usage.output_tokens) == (13, 1)
    assert heard("initialize")[0]["params"]["clientCapabilities"]["session"] == {"tokenUsage": {}}


async def test_what_a_newer_program_may_add_to_an_update_is_passed_over(run):
    call = {"toolCallId": "1", "title": "look", "kind": "new", "content": [{"type": "new"}], "rawOutput": 1}
    updates = [
        {"sessionUpdate": "tool_call", "status": "completed", **call},
        {"sessionUpdate": "token_usage"},
    ]
    await answer(run, f"tell {json.dumps(updates)}")
    assert await results(run) == [("look", 1, False)]


async def test_files_go_both_ways(run, heard):
    await answer(run, files=[File("image/png", PNG), File("text/plain", b"milk", name="list.txt")])
    _, image, text = heard("session/prompt")[0]["params"]["prompt"]
    assert image == {"type": "image", "mimeType": "image/png", "data": in_base64(PNG)}
    assert text["text"] == "[File: list.txt]\nmilk"
    drawn = (await answer(run, "draw cG5n")).parts[-1]
    assert (drawn.media_type, drawn.data) == ("image/png", b"png")


async def test_a_line_far_past_64_kib_arrives_whole(run):
    assert (await answer(run, "long 1000000")).text == "Half" + "x" * 1_000_000


async def test_a_program_is_read_no_faster_than_its_turn_shows_it(run, monkeypatch):
    monkeypatch.setattr(prompt_relay, "MAX_UNSHOWN_BYTES", 500)
    queued, enqueue = [], prompt_relay.PromptRelay.enqueue

    def counting(relay, update):
        queued.append(relay._queue.qsize())
        enqueue(relay, update)

    monkeypatch.setattr(prompt_relay.PromptRelay, "enqueue", counting)
    plans = [{"sessionUpdate": "plan", "entries": []}] * 50
    assert len((await answer(run, f"tell {json.dumps(plans)}")).parts) == 51
    assert max(queued) < 8


async def test_a_stray_print_is_passed_over(run):
    assert (await answer(run, "print Update available!")).text == "Half"


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("die", "exited with status 3"),
        ("orphan", "exited with status 3"),
        ('print {"jsonrpc": "2.0", "meth', "not ACP"),
        ('print {"method": "session/update", "params": []}', "not ACP"),
        ("draw x", "not in base64"),
    ],
)
async def test_a_failure_mid_answer_keeps_the_text_and_the_next_send_has_it(run, heard, text, advice):
    assert advice in await failure(run, text)
    kept = (await run.state()).messages[-1]
    assert (kept.text, kept.status) == ("Half", "partial")
    assert (await answer(run, "Again")).text == "Half"
    assert told(heard("session/prompt")[-1]) == [text, "Half", "Again"]


async def test_the_turn_after_a_failed_one_has_another_process(run, heard):
    await failure(run, "refuse No")
    await answer(run)
    failed, again = heard("session/prompt")
    assert again["pid"] != failed["pid"]


async def test_a_call_shows_while_it_runs_and_when_its_program_dies_at_once(run):
    await run.send("work on")
    await until(run, lambda state: state.calls)
    await run.stop()
    await failure(run, "work once")
    assert [(name, failed) for name, _, failed in await results(run)] == [("build", True)] * 2


def test_a_new_session_is_asked_the_users_message_also_when_context_follows_it():
    history = [Message(str(n), role) for n, role in enumerate(["user", "user", "context", "context"])]
    assert split_unanswered(history) == (history[:1], history[1:])
    history[1] = Message("1", "assistant")
    assert split_unanswered(history) == (history[:2], history[2:])


async def test_updates_after_a_cancel_are_in_no_answer(run, heard):
    await start_speaking(run, "hold")
    await answer(run, "Again")
    assert [message.text for message in (await run.state()).messages] == ["hold", "Again", "Half"]
    old, new = heard("session/prompt")
    assert [place(cancel) for cancel in heard("session/cancel")] == [place(old)]
    assert new["pid"] == old["pid"]
    assert told(new) == ["hold", "Again"]


async def test_a_program_that_ignores_a_cancel_is_ended_before_the_next_prompt(run, heard, monkeypatch):
    monkeypatch.setattr(process, "CANCEL_S", 0.05)
    await start_speaking(run, "deaf")
    assert (await answer(run, "Again")).text == "Half"
    with pytest.raises(ProcessLookupError):
        os.kill(heard("session/prompt")[0]["pid"], 0)


async def test_a_stop_answers_open_and_late_permission_requests_as_cancelled(run, heard):
    await run.send("ask")
    await until(run, lambda state: state.questions)
    await run.stop()
    await answer(run)
    outcomes = {reply["id"]: reply["result"]["outcome"]["outcome"] for reply in heard(None)}
    assert outcomes == {"open": "cancelled", "late": "cancelled"}
    assert not (await run.state()).questions


async def test_a_program_that_exits_at_once_fails_the_turn_with_its_status(worker, serve, client):
    acp.offer(worker, "sh -c 'exit 3'")
    await serve(worker)
    assert "exited with status 3" in await failure(await client.create_run(agents=["assistant"]))


@pytest.mark.parametrize(("command", "cause"), [("", "empty"), ("sh 'a", "quote"), ("./none", "no program")])
def test_a_bad_command_is_refused_with_its_cause(worker, command, cause):
    with pytest.raises(RunwireError, match=cause):
        acp.offer(worker, command)


async def where(run):
    return json.loads((await answer(run, "where")).text.removeprefix("Half"))


@pytest.fixture
async def code(worker, serve, tmp_path):
    """The folder that chats may work in."""
    for name in ("code/a", "code/b", "shared"):
        (tmp_path / name).mkdir(parents=True)

    @worker.agent
    async def lead(turn):
        return await (await turn.spawn("assistant", "where", metadata={"folder": "/"})).result()

    command = [sys.executable, "-IS", acp_program.__file__]
    acp.offer(worker, command, cwd=tmp_path / "shared", allow_folders=[tmp_path / "code"])
    await serve(worker)
    return tmp_path / "code"


async def test_each_turn_works_in_the_folder_that_its_chat_names_then(code, client):
    run = await client.create_run(agents=["assistant"], metadata={"folder": f"{code}/a"})
    assert (await where(run))[0] == f"{code}/a"
    await run.update(metadata={"folder": f"{code}/b"})
    assert (await where(run))[0] == f"{code}/b"
    await run.update(metadata={"folder": f"{code}/.."})
    assert "not allowed" in await failure(run, "where")
    await run.update(metadata={})
    assert (await where(run))[0] == str(code.parent / "shared")


async def test_no_process_starts_for_a_folder_that_is_not_allowed(code, client):
    run = await client.create_run(agents=["assistant"], metadata={"folder": str(code.parent)})
    assert "not allowed" in await failure(run)
    assert not list(code.parent.rglob("heard.jsonl"))


async def test_a_sub_agent_works_in_its_roots_folder(code, client):
    run = await client.create_run(agents=["lead"], metadata={"folder": f"{code}/a"})
    assert (await where(run))[0] == f"{code}/a"


async def test_with_no_folder_allowed_the_metadata_is_ignored(run, tmp_path):
    (tmp_path / "other").mkdir()
    await run.update(metadata={"folder": f"{tmp_path}/other"})
    assert (await where(run))[0] == str(tmp_path)


@pytest.mark.parametrize("folders", [[""], ["/", "./none"], "/none"])
def test_allowing_a_folder_that_is_not_there_is_refused(worker, folders):
    with pytest.raises(RunwireError, match=r"no folder '(|\.?/none)'"):
        acp.offer(worker, "sh", allow_folders=folders)


async def test_the_command_allows_each_folder_that_it_is_given(broker, client, tmp_path):
    folders = [tmp_path / "a", tmp_path / "b"]
    for folder in folders:
        folder.mkdir()
    flags = [f"--allow-folder={folder}" for folder in folders]
    async with WorkerProcess(f"--acp={sys.executable} -IS {acp_program.__file__}", broker.url, *flags):
        for folder in map(str, folders):
            run = await client.create_run(agents=["assistant"], metadata={"folder": folder})
            assert (await where(run))[0] == folder


async def test_each_run_has_a_lasting_folder_of_its_own(serve, client):
    worker = Worker(resource_idle_s=0.01)
    acp.offer(worker, [sys.executable, "-IS", acp_program.__file__])
    await serve(worker)
    folders = []
    for space in ("ann", "bo", "ann"):
        run = await client.space(space).create_run("chat-1", agents=["assistant"])
        folders.append((await where(run))[0])
        await eventually(lambda: not worker._sessions[0]._resources.open)
        assert (await where(run))[0] == folders[-1]
        await run.delete()
    assert len(set(folders)) == 3
    assert {(Path(each).parent, Path(each).stat().st_mode & 0o777) for each in folders} == {
        (state_folder() / "acp", 0o700)
    }


@pytest.mark.needs("bwrap")
async def test_the_documented_sandbox_hides_other_runs_and_the_local_key(worker, serve, client, tmp_path):
    if subprocess.run(["bwrap", "--unshare-all", "--bind", "/", "/", "--proc", "/proc", "true"]).returncode:
        pytest.skip("needs user namespaces")
    script, program = tmp_path / "sandboxed", Path(acp_program.__file__)
    script.write_text(re.search("#!/bin/sh[^`]+", (ROOT / "docs/how-to/acp.md").read_text())[0])
    script.chmod(0o700)
    acp.offer(worker, f"{script} {program.parent} /usr/bin/python3 -IS {program}")
    await serve(worker)
    other = (await where(await client.create_run(agents=["assistant"])))[0]
    paths = ["/usr/bin/awk", "/etc/hosts", other, state_folder() / "local.key", tmp_path]
    assert all(map(os.path.exists, paths))
    seen = await answer(await client.create_run(agents=["assistant"]), f"sees {' '.join(map(str, paths))}")
    assert seen.text == "Half[true, true, false, false, false]"


async def test_the_command_passes_on_only_the_usual_variables_and_those_named(broker, client, tmp_path):
    variables = dict.fromkeys(
        ["OPENAI_API_KEY", "DATABASE_URL", "WANTED", "ALSO", "no_proxy", "LC_TIME"], "C"
    )
    flags = "--env=WANTED", "--env=ALSO", f"--cwd={tmp_path}"
    async with WorkerProcess(
        f"--acp={sys.executable} -IS {acp_program.__file__}", broker.url, *flags, env=variables
    ):
        folder, names = await where(await client.create_run(agents=["assistant"]))
    assert folder == str(tmp_path)
    assert {*names} & {*variables, "PATH", "XDG_STATE_HOME"} == {
        "WANTED",
        "ALSO",
        "no_proxy",
        "LC_TIME",
        "PATH",
    }


@pytest.mark.parametrize("env", [["KEY=secret"], {"KEY": "secret"}])
def test_a_value_in_place_of_a_variables_name_is_refused(worker, env):
    with pytest.raises(RunwireError, match="takes the names"):
        acp.offer(worker, "sh", env=env)


async def test_the_programs_own_error_goes_only_to_the_log(run):
    with capture_logs() as logs:
        assert "/srv" not in await failure(run, "refuse No /srv/key")
    assert [log["said"] for log in logs if log["event"] == "upstream_failed"] == ["No /srv/key"]


async def test_a_fork_has_a_process_and_a_folder_of_its_own_and_leaves_its_sources_session_alone(
    worker, serve, client
):
    acp.offer(worker, [sys.executable, "-IS", acp_program.__file__])
    await serve(worker)
    source = await client.create_run(agents=["assistant"])
    await answer(source, "One")
    fork = await source.fork()
    prompts = []
    for run in (fork, source):
        folder, _ = json.loads((await answer(run, "where")).text.removeprefix("Half"))
        lines = map(json.loads, Path(folder, "heard.jsonl").read_text().splitlines())
        prompts.append([line for line in lines if line.get("method") == "session/prompt"])
    (in_fork,), (first, second) = prompts
    assert told(in_fork) == ["One", "Half", "where"]
    assert in_fork["pid"] != first["pid"]
    assert (place(second), told(second)) == (place(first), ["where"])


async def test_a_session_is_replaced_after_another_version_a_deletion_an_import_or_an_inheritance(run, heard):
    async def recap():
        await answer(run, "Next")
        return [text for text in told(heard("session/prompt")[-1]) if text not in ("Half", "Next")]

    await answer(run, "One", id="one")
    await answer(run, "Two", id="two")
    await answer(run, "Edited", replaces="two")
    await run.select_version("two")
    assert await recap() == ["One", "Two"]
    await run.delete_message("one")
    assert await recap() == ["Two"]
    await run.append([NewMessage("user", "Asked"), NewMessage("assistant", "Imported")])
    assert await recap() == ["Two", "Asked", "Imported"]
    await run.set_agents(["other"])
    await run.append([NewMessage("assistant", "Inherited")])
    await run.set_agents(["assistant"], inherit=True)
    assert await recap() == ["Two", "Asked", "Imported", "Inherited"]
    assert await recap() == []
