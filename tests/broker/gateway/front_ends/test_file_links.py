"""Large files go by a signed link."""

import asyncio
import time
from types import SimpleNamespace

import httpx
import pytest
from starlette.applications import Starlette
from starlette.routing import Mount

from runwire import File
from runwire_broker import Gateway
from runwire_broker.gateway.auth import file_links
from runwire_broker.gateway.hosting import serving
from runwire_broker.gateway.limits import shares
from runwire_broker.gateway.routes import downloads
from tests.support.file_links import MESSAGES, links_in, post
from tests.support.frames import eventually
from tests.support.gateway import SECRET, bearer, events, keyed, refused, token

pytestmark = keyed
PHOTO, OTHER = File("image/png", b"p" * 70_000, name="a.png"), File("image/png", b"o" * 70_000)


@pytest.fixture
async def chat(client):
    run = await client.create_run("chat", agents=["helper"])
    await run.send("Look", id="m", files=[File("a/b", b"small"), PHOTO, File("a/b", url="x:y"), OTHER])
    return run


@pytest.fixture
async def link(web, chat):
    return links_in((await web.get(MESSAGES)).text)[0]


@pytest.fixture
async def anyone():
    async with httpx.AsyncClient(timeout=None, verify=False, trust_env=False) as anyone:
        yield anyone


async def test_a_transcript_has_links_for_its_large_files_and_they_need_no_token(web, chat, anyone, front):
    await chat.stop()
    reply = await web.get(MESSAGES if front == "ai_sdk" else "/ag-ui/helper/chat/stream")
    assert len(reply.content) < 2000 and "c21hbGw=" in reply.text and "x:y" in reply.text
    files = [await anyone.get(link) for link in links_in(reply.text)]
    assert [file.content for file in files] == [PHOTO.data, OTHER.data]
    headers = files[0].headers
    assert (headers["content-type"], headers["x-content-type-options"]) == ("image/png", "nosniff")
    assert headers["content-security-policy"].startswith("sandbox;")


async def test_an_agents_files_have_links_while_its_message_streams(web, stage, anyone, front):
    async with web.stream(**post(front, "Draw", "x:y")) as response:
        played, lines = await stage.turn("Draw"), response.aiter_lines()
        await played.turn.add_part(File("a/b", b"both", url="x:y"))
        for file in (PHOTO, OTHER):
            await played.turn.add_part(file)
            (link,) = await anext(links_in(line) async for line in lines if links_in(line))
            assert (await anyone.get(link)).content == file.data
        await played.finish("Done")
        assert "Done" in str([line async for line in lines])
    assert (await anyone.get(link)).content == OTHER.data


async def test_a_link_opens_that_file_alone_for_a_while(web, client, chat, link, anyone, monkeypatch):
    await (await client.space("eve").create_run("chat", agents=["helper"])).send("Hi", files=[PHOTO])
    other = httpx.URL(links_in((await web.get(MESSAGES)).text)[1]).params["digest"]
    changes = {
        "space": "eve",
        "run": "other",
        "digest": other,
        "type": "text/html",
        "expires": 2**40,
        "size": 1,
    }
    for name, value in changes.items():
        assert refused(await anyone.get(httpx.URL(link).copy_set_param(name, value))) == (404, "not_found")
    assert refused(await anyone.get(link.partition("?")[0])) == (400, "invalid")
    monkeypatch.setattr(downloads, "time", SimpleNamespace(time=lambda: time.time() + file_links.LINK_S))
    assert refused(await anyone.get(link)) == (403, "forbidden")


async def test_a_link_does_not_open_a_run_that_is_made_again(web, client, chat, link, anyone):
    await chat.delete()
    assert refused(await anyone.get(link))[0] == 404
    await (await client.create_run("chat", agents=["helper"])).send("Look", id="m", files=[PHOTO])
    assert refused(await anyone.get(link))[0] == 404
    (new,) = links_in((await web.get(MESSAGES)).text)
    assert [(await anyone.get(each)).status_code for each in (link, new)] == [404, 200]


async def test_a_file_cannot_be_a_script_or_add_a_header_and_a_player_gets_its_range(web, client, anyone):
    kinds = ("text/javascript", "Text/CSS", "multipart/x-mixed-replace; boundary=b", "a/b\r\nx: y", "é/é")
    files = [File(kind, bytes(range(256)) * 300) for kind in kinds]
    await (await client.create_run("chat", agents=["helper"])).send("Hi", files=files)
    for link in links_in((await web.get(MESSAGES)).text):
        part = await anyone.get(link, headers={"range": "bytes=1-2"})
        assert (part.status_code, part.content, part.headers["content-range"]) == (
            206,
            b"\1\2",
            "bytes 1-2/76800",
        )
        assert part.headers["content-type"] == "application/octet-stream"


async def test_a_link_that_is_posted_back_is_the_stored_file_even_when_it_has_expired(
    web, client, chat, stage, anyone, front, monkeypatch
):
    monkeypatch.setattr(file_links, "time", SimpleNamespace(time=lambda: 0))
    link = links_in((await web.get(MESSAGES)).text)[0]
    assert (await anyone.get(link)).status_code == 403
    for text, run in (("Edited", "chat"), ("Again", "chat"), ("Copied", "another")):
        async with web.stream(**post(front, text, link, chat=run)):
            assert list((await stage.turn(text)).turn.files) == [File("image/png", PHOTO.data)]
    await (await client.space("eve").create_run("chat", agents=["helper"])).send("Hi", files=[PHOTO])
    theirs = await web.request(**post(front, "Mine", link), headers=bearer(token("eve")))
    assert refused(theirs) == (404, "not_found")


@pytest.mark.settings(jwt_secret=SECRET, max_message_bytes=150_000)
async def test_links_cannot_make_a_message_larger_than_any_other(web, link):
    request = post("ai_sdk", "Many", link)
    request["json"]["messages"][0]["parts"] *= 3
    assert "What the links name" in (await web.request(**request)).text


@pytest.mark.settings(jwt_secret=SECRET, max_body_bytes_in_flight=500_000)
async def test_the_files_that_links_name_count_as_bodies_in_flight(web, link, front, monkeypatch):
    monkeypatch.setattr(shares, "WAIT_S", 0)
    reading, go_on, read = asyncio.Event(), asyncio.Event(), file_links.FileLink.read

    async def held_up(link, client):
        if not reading.is_set():
            reading.set()
            await go_on.wait()
        return await read(link, client)

    async def status(chat):
        async with web.stream(**post(front, "Hi", link, chat=chat)) as response:
            return response.status_code

    monkeypatch.setattr(file_links.FileLink, "read", held_up)
    first = asyncio.create_task(status("first"))
    await reading.wait()
    second = await status("second")
    go_on.set()
    assert (await first, second) == (200, 429)


async def test_links_to_a_space_that_does_not_answer_hold_up_no_others_and_leave_with_their_callers(
    link, anyone, monkeypatch
):
    waiting, check = set(), downloads.DownloadEndpoint._check
    check_link = file_links.FileLink.check

    async def counted(self, link, client):
        waiting.add(link)
        try:
            return await check(self, link, client)
        finally:
            waiting.remove(link)

    monkeypatch.setattr(downloads.DownloadEndpoint, "_check", counted)
    monkeypatch.setattr(
        file_links.FileLink,
        "check",
        lambda link, client: asyncio.Future() if link.space == "away" else check_link(link, client),
    )
    away = [httpx.URL(link).copy_merge_params({"space": "away", "size": n}) for n in range(20)]
    callers = [asyncio.create_task(anyone.get(each)) for each in away]
    async with asyncio.timeout(10):
        await eventually(lambda: len(waiting) == len(away) > downloads.MAX_CHECKS)
        assert (await anyone.get(link)).content == PHOTO.data
        for caller in callers:
            caller.cancel()
        await eventually(lambda: not waiting)


async def test_a_link_works_on_another_gateway_under_a_prefix(broker, link, anyone):
    gateway = Gateway(broker.url, jwt_secret=SECRET)
    async with gateway, serving(Starlette(routes=[Mount("/chat api", gateway)]), "127.0.0.1:0") as url:
        reply = await anyone.get(f"{url}/chat api{MESSAGES}", headers=bearer(token(space="default")))
        own = links_in(reply.text)[0]
        assert own.startswith(f"{url}/chat%20api/v1/files?")
        for each in (own, f"{url}/chat api{link[link.index('/v1/') :]}"):
            assert (await anyone.get(each)).content == PHOTO.data


@pytest.mark.settings(jwt_secret=SECRET, allowed_origins=["https://app.test", "https://api.test"])
async def test_a_link_starts_as_the_request_did_before_any_proxy(web, chat):
    for headers, base in [
        ({"sec-fetch-site": "same-origin"}, ""),
        ({"sec-fetch-site": "same-origin", "x-forwarded-prefix": "/api/"}, "/api"),
        ({"host": "api.test", "origin": "https://app.test"}, "https://api.test"),
        ({"x-forwarded-host": "api.test, inner", "x-forwarded-proto": "https"}, "https://api.test"),
        ({"forwarded": 'for=x;host="api.test:8443";proto=https, for=y'}, "https://api.test:8443"),
    ]:
        assert links_in((await web.get(MESSAGES, headers=headers)).text)[0].startswith(f"{base}/v1/files?")


@pytest.mark.settings(jwt_secret=SECRET, max_connections=1)
async def test_links_are_counted_apart_from_their_spaces_own_requests(web, link, anyone):
    async with events(web):
        assert refused(await web.get(MESSAGES)) == (429, "limit_reached")
        assert (await anyone.get(link)).content == PHOTO.data
