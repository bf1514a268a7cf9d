"""Starting, stopping and mounting, and the two commands."""

import asyncio
import re

import httpx
import jwt
import pytest

from runwire_broker import Gateway
from runwire_broker.gateway.hosting import hosting
from runwire_cli.harness.processes import RUNWIRE
from tests.support.gateway import RUN, SECRET, bearer, events, kinds, local_token, refused, socket
from tests.support.processes import ROOT, BrokerProcess, Process, run_to_end

MANUAL = (ROOT / "docs/http.md").read_text()


def calling(url, **options):
    return httpx.AsyncClient(base_url=url, timeout=None, verify=False, trust_env=False, **options)


async def runwire(*arguments):
    code, out, err = await run_to_end(*RUNWIRE, *arguments)
    return code, out.strip(), err


async def test_a_gateway_starts_before_its_broker_and_outlives_it(tmp_path):
    broker = BrokerProcess(tmp_path)
    async with (
        hosting(Gateway(broker.url, no_auth=True), "127.0.0.1:0") as http,
        calling(http) as web,
        socket(http) as ws,
    ):
        await ws.say("watch", topic="workspace/desk")
        async with socket(http) as odd:
            await odd.say("watch", topic="feed", since={"epoch": "\ud800", "seq": 1})
            await odd.beat(live=False)
        assert (await web.get("/healthz")).is_success
        assert refused(await web.get("/readyz")) == (503, "unreachable")
        async with broker:
            assert kinds(await ws.next()) == ["resynced"]
            assert (await web.get("/readyz")).is_success
            await ws.beat(live=True)
            await broker.kill()
            await ws.beat(live=False)
            await broker.start()
            assert kinds(await ws.next()) == ["resynced"]
            await ws.beat(live=True)


async def test_the_commands_serve_a_token_and_end_cleanly_with_streams_open_and_no_secrets_logged(
    broker, chat, tmp_path
):
    config = tmp_path / "runwire.toml"
    config.write_text(f'jwt_secret = "{SECRET}"\njwt_audience = "us"\njwt_issuer = "me"\nlog_level = "debug"')
    limits = "--space=default", "--agents=helper, b", "--can=read,send"
    _, made, _ = await runwire("token", "ann", *limits, f"--config={config}")
    claims = jwt.decode(made, SECRET, ["HS256"], audience="us", issuer="me")
    assert (claims["sub"], claims["agents"]) == ("ann", ["helper", "b"])
    assert claims["runwire"] == {"can": ["read", "send"]}
    flags = f"--url={broker.url}", "--http=127.0.0.1:0", f"--config={config}"
    async with Process("-m", "runwire_cli", "gateway", *flags) as gateway:
        http = (await gateway.logged("ready")).partition("http=")[2]
        async with calling(http, headers=bearer(made)) as web, socket(http, made) as ws, events(web) as sse:
            await web.post(f"{RUN}/messages", json={"text": "Private", "id": "m"})
            waiting = asyncio.create_task(web.get(f"{RUN}/messages/m/result"))
            await web.post(f"{RUN}/messages", content='{"text": "Private"')
            await web.get(RUN, headers=bearer(made + "x"), params={"token": made})
            await ws.ask("watch", topic="run/chat")
            await ws.ask("auth", token=made + "x")
            await ws.beat()
            assert await gateway.terminate() == 0
            while event := await sse.next():
                assert "event" not in event  # `ended` would stop a browser from reconnecting
            await ws.connection.wait_closed()
            assert ws.connection.close_code in (1001, 1012)
            assert refused(await waiting) == (503, "unreachable")
    assert not re.search(f"Private|{made.split('.')[2]}|{SECRET}|Traceback|rror", gateway.log)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["token", "default"], "gets no space of that name"),
        (["token", "ann", "--can=read,fly"], "some of these: read, create"),
        (["token", "ann", "--key=missing.key"], "Cannot read the key file"),
        (["gateway", "--http=0.0.0.0:0", "--no-auth"], "needs jwt_secret"),
        (["token", "", f"--jwt-secret={SECRET}"], "space"),
        (["gateway", "--http=0.0.0.0:0"], "needs jwt_secret"),
        (["gateway", "--http=127.0.0.1:0", "--url=nowhere"], "not a broker's address"),
        (["gateway", "--http={http}", "--url={url}"], "already in use"),
    ],
)
async def test_a_command_that_cannot_work_says_why_in_a_line(broker, http, arguments, cause):
    code, out, err = await runwire(*(each.format(http=http, url=broker.url) for each in arguments))
    assert (code, out, err.count("\n")) == (1, "", 1), err
    assert cause in err


@pytest.mark.settings(no_auth=False)
async def test_the_manuals_curl_lines_work(web, http):
    _, made, _ = await runwire(*re.search(r"Bearer \$\(runwire (.*)\)", MANUAL)[1].split())
    web.headers.update(bearer(made))
    for path, body in re.findall(r"curl localhost:7480(\S+) -H \S+ -d '(.*)'", MANUAL):
        form = {"content-type": "application/x-www-form-urlencoded"}
        assert (await web.post(path, content=body, headers=form)).is_success
    async with events(web, re.search(r"curl -N localhost:7480(\S+)/events", MANUAL)[1]) as stream:
        assert "Hello" in str(await stream.next())


async def test_the_manuals_mounted_example_serves_everything_under_its_prefix(broker, chat, tmp_path):
    code = re.search(r"<!-- file: mounted.py -->\n```python\n(.*?)```", MANUAL, re.DOTALL)[1]
    (tmp_path / "mounted.py").write_text(code.replace("tcp://127.0.0.1:7420", broker.url))
    main = "print('ready'); import uvicorn; uvicorn.run('mounted:app', port=0)"
    async with Process("-c", main, env={"PYTHONPATH": str(tmp_path)}) as server:
        http = re.search(r"http://\S+", await server.logged("running on"))[0] + "/runwire"
        async with calling(http, follow_redirects=True, headers=bearer(local_token())) as web:
            page = await web.get(http)
            files = re.findall(r'(?:src|href)="([^"]+)"', page.text)
            assert files
            for file in [*files, "client/index.js"]:
                assert (await web.get(page.url.join(file))).is_success, file
            document = await web.get("/openapi.json")
            assert document.url.join(document.json()["servers"][0]["url"]) == f"{http}/"
            async with socket(http, local_token()) as ws, events(web) as stream:
                assert await ws.ask("watch", topic="run/chat") == (await stream.next())["data"]
        await server.terminate()
    assert "Application shutdown complete" in server.log
    assert "Traceback" not in server.log
