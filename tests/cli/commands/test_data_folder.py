import re

import httpx
import typer

import runwire
from runwire.config.addresses import DEFAULT_URL
from runwire_broker import Broker
from runwire_cli.commands.options import find_broker
from runwire_cli.commands.services.gateway import gateway
from runwire_cli.main import app


def test_every_command_that_takes_an_address_takes_a_folder():
    commands = [*typer.main.get_command(app).commands.values(), typer.main.get_command(gateway)]
    flags = [{flag for parameter in command.params for flag in parameter.opts} for command in commands]
    assert {"--data" in each for each in flags if "--url" in each} == {True}


async def test_either_flag_comes_before_a_variable(start, broker, chat, tmp_path):
    async with Broker(data=tmp_path / "other") as other:
        for flags, variables in [
            (["--data", "data"], {"RUNWIRE_URL": other.url}),
            (["--url", broker.url], {"RUNWIRE_DATA": "other"}),
            ([], {"RUNWIRE_URL": broker.url, "RUNWIRE_DATA": "other"}),
            (["--data", "~/data"], {"HOME": str(tmp_path)}),
        ]:
            assert "chat" in (await (await start("ls", *flags, **variables)).ends())[1]
    code, _, err = await (await start("ls", "--url", broker.url, "--data", "data")).ends()
    assert code == 2
    assert "not both" in err


async def test_the_folder_of_a_killed_broker_does_not_lead_to_the_next_one_on_its_port(start, tmp_path):
    serve = await start("serve", "--data", "mine", "--listen", "tcp://127.0.0.1:0", "--http", "")
    await serve.prints("\n")
    url = re.search(r"url=(\S+)", serve.out)[1]
    await (await start("gateway", "--data", "mine", "--http", "127.0.0.1:0")).prints(f"ready url={url} ")
    serve.process.kill()
    await serve.ends()
    async with Broker(data=tmp_path / "other", listen=url):
        code, _, err = await (await start("ls", "--data", "mine")).ends()
    assert code == 1
    assert "No broker has the data folder 'mine' open" in err


def test_the_brokers_folder_variable_does_not_choose_a_commands_broker(monkeypatch, tmp_path):
    monkeypatch.delenv("RUNWIRE_URL", raising=False)
    monkeypatch.setenv("RUNWIRE_DATA", str(tmp_path))
    assert find_broker(None, None) == DEFAULT_URL


async def test_a_worker_and_a_gateway_wait_for_a_folders_broker_and_the_gateway_follows_it(start, tmp_path):
    worker = await start("worker", "runwire_cli.demo.scripted_agents:worker", "--data", "mine")
    gateway = await start("gateway", "--data", "mine", "--no-auth", "--http", "127.0.0.1:0")
    for command in (worker, gateway):
        await command.prints("broker_not_answering", "err")
    async with Broker(data=tmp_path / "mine") as broker:
        await worker.prints("ready data=mine agents=")
        await gateway.prints(f"ready url={broker.url} ")
    async with (
        Broker(data=tmp_path / "other", listen=broker.url),
        Broker(data=tmp_path / "mine") as second,
        runwire.connect(second.url) as client,
        httpx.AsyncClient(base_url=re.search(r"http=(\S+)", gateway.out)[1], trust_env=False) as web,
    ):
        await client.create_run("chat", agents=["bot"])
        assert (await web.get("/v1/runs/chat")).status_code == 200


async def test_a_command_follows_the_folder_to_a_new_port(start, tmp_path):
    async with Broker(data=tmp_path / "mine") as first, runwire.connect(first.url) as client:
        await (await client.create_run("chat", agents=["bot"])).send("Before")
        tail = await start("tail", "chat", "--data", "mine")
        await tail.prints("Before")
    async with (
        Broker(data=tmp_path / "other", listen=first.url),
        Broker(data=tmp_path / "mine") as second,
        runwire.connect(second.url) as client,
    ):
        await client.run("chat").send("After")
        await tail.prints("After")
