import asyncio
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

import runwire
from runwire.sync.follower import Follower
from runwire_cli.demo import agent_texts, runner
from runwire_cli.demo.runner import run_demo
from runwire_cli.demo.stories import STORY_GROUPS
from runwire_cli.demo.story import StoryPlayer
from runwire_protocol.replicas import apply as replicas
from tests.support.gateway import bearer
from tests.support.processes import run_to_end

(STALE, PENDING, TAB), (SUB_AGENTS, COUNCIL) = STORY_GROUPS.values()


async def test_every_story_comes_out_right_in_plain_text(capsys):
    assert await run_demo(once=True)
    output = capsys.readouterr().out
    assert output.count("  ok: ") == 15
    assert re.search(r"[1-9]\d* broadcasts dropped", output)
    assert output.isascii()
    assert "\x1b" not in output


async def test_a_terminal_of_80_columns_has_the_stories_side_by_side(capsys, monkeypatch):
    for name, value in {"FORCE_COLOR": "1", "TERM": "xterm", "COLUMNS": "80", "LINES": "24"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(StoryPlayer, "pause", lambda *_: asyncio.sleep(0))
    assert await run_demo(once=True)
    lines = capsys.readouterr().out.splitlines()
    for stories in STORY_GROUPS.values():
        assert any(all(story.title in line for story in stories) for line in lines)


@pytest.fixture
def verdict(capsys, monkeypatch):
    async def verdict(story):
        monkeypatch.setattr(runner, "STORY_GROUPS", {"": [story]})
        assert not await run_demo(once=True)
        return capsys.readouterr().out

    return verdict


@pytest.mark.parametrize(
    ("story", "ignored", "claim"),
    [
        (STALE, runwire.MessageRemoved, "Only the new answer"),
        (PENDING, runwire.PendingRemoved, "No row is left"),
        (COUNCIL, runwire.MessageRemoved, "The half answer is gone"),
        (SUB_AGENTS, runwire.UsageChanged, "All ended, all tokens counted"),
    ],
)
async def test_it_fails_if_views_miss_an_event(verdict, monkeypatch, story, ignored, claim):
    apply = Follower._apply

    def apply_the_rest(self, step, size):
        events = tuple(runwire.QueueHeld(False) if type(e) is ignored else e for e in step.events)
        apply(self, runwire.Step(step.epoch, step.seq, events), size)

    monkeypatch.setattr(Follower, "_apply", apply_the_rest)
    assert f"FAILED: {claim}" in await verdict(story)


async def test_it_fails_if_spawning_is_not_work(verdict, monkeypatch):
    activity = replicas.activity
    monkeypatch.setattr(
        replicas,
        "activity",
        lambda turns, asking: activity([t for t in turns if t.state != "spawning"], asking),
    )
    assert "FAILED: Spinner never lost" in await verdict(TAB)


async def test_it_fails_and_does_not_hang_if_a_lost_ending_goes_unnoticed(verdict, monkeypatch):
    monkeypatch.setattr(Follower, "check_head", lambda *_: None)
    monkeypatch.setattr("runwire_cli.demo.story.DEADLINE_S", 2)
    assert "Wrong outcome: The stuck row" in await verdict(PENDING)


async def test_an_address_that_was_asked_for_and_is_busy_is_an_error(broker, http):
    for busy in ({"listen": broker.url}, {"http": http.removeprefix("http://")}):
        with pytest.raises(runwire.RunwireError, match="Cannot listen"):
            await run_demo(once=False, **{"listen": "tcp://127.0.0.1:0", "http": "127.0.0.1:0", **busy})


async def test_it_serves_beside_busy_defaults_and_what_it_prints_works(broker, http, monkeypatch):
    printed, invitation = asyncio.Queue(), runner.invitation
    monkeypatch.setattr(runner, "DEFAULT_URL", broker.url)
    monkeypatch.setattr(runner, "DEFAULT_HTTP", http.removeprefix("http://"))
    monkeypatch.setattr(runner, "STORY_GROUPS", {"": [STALE]})
    monkeypatch.setattr(runner, "invitation", lambda *urls: printed.put_nowait(invitation(*urls)))
    monkeypatch.setattr(agent_texts, "GREETING", "Bye.")
    monkeypatch.setattr(sys, "argv", [os.fspath(Path(sys.executable).with_name("runwire"))])
    async with asyncio.TaskGroup() as group:
        serving = group.create_task(run_demo(once=False))
        text = await printed.get()
        url, asking = re.search(r"(\w+://\S+)\nIt asks for a token: (.*)", text).groups()
        token = (await asyncio.to_thread(subprocess.check_output, shlex.split(asking), text=True)).strip()
        async with httpx.AsyncClient(base_url=url, headers=bearer(token), trust_env=False) as console:
            tabs = (await console.get("/v1/workspaces/console")).json()["tabs"]
            runs = (await console.get("/v1/runs")).json()
        command = shlex.split(re.search(r"^  (.* send .*)", text, re.MULTILINE)[1])
        assert command[-2] == "--url"
        assert command[-1] != broker.url
        code, output, _ = await run_to_end(*command)
        serving.cancel()
    assert tabs[0]["run_id"] == "welcome"
    assert {run["id"] for run in runs if not run["parent"]} == {tab["run_id"] for tab in tabs}
    assert code == 0
    assert 'You said "Hi there". Bye.' in output
