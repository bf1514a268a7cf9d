"""Labels, search, annotations, versions and deleting a message."""

import json

import pytest

from tests.support.gateway import RUN, TAB, bearer, keyed, refused, token
from tests.support.puppet import texts


async def listed(web, **query):
    params = {name: json.dumps(value) for name, value in query.items()}
    return sorted(row["id"] for row in (await web.get("/v1/runs", params=params)).json())


async def test_labels_are_set_merged_and_narrow_the_list(web):
    for id, labels in {"chat": {"team": "a", "old": "1"}, "b": {"team": "null"}, "c": {}}.items():
        made = await web.post("/v1/runs", json={"id": id, "agents": ["helper"], "labels": labels})
        assert made.json()["labels"] == labels
    assert (await web.patch(RUN, json={"labels": {"old": None, "a&b=": "é"}})).status_code == 204
    assert (await web.get(RUN)).json()["labels"] == {"team": "a", "a&b=": "é"}
    assert await listed(web, labels={"team": "a", "a&b=": "é"}) == ["chat"]
    assert await listed(web, without_labels={"team": "null"}) == ["c", "chat"]
    assert await listed(web, without_labels={"team": None}) == ["c"]


async def test_a_list_can_leave_out_children(web, chat, stage):
    await chat.send("Go")
    child, _ = await stage.spawn(await stage.turn("Go"), "kid")
    assert await listed(web) == ["chat", child.run_id]
    assert await listed(web, roots_only=True) == ["chat"]


@pytest.mark.parametrize(
    "labels",
    [{"a": "x" * 257}, {"k" * 65: "x"}, {"": "x"}, {"a": 1}, ["a"], {str(n): "x" for n in range(65)}],
    ids=["long value", "long key", "empty key", "number", "list", "too many"],
)
async def test_bad_labels_are_refused_by_name_and_change_nothing(web, chat, labels):
    for response in (
        await web.post("/v1/runs", json={"agents": ["helper"], "labels": labels}),
        await web.patch(RUN, json={"title": "New", "labels": labels}),
        await web.get("/v1/runs", params={"labels": json.dumps(labels)}),
        await web.get("/v1/search", params={"text": "a", "labels": json.dumps(labels)}),
    ):
        assert refused(response) == (400, "invalid")
        assert "labels" in response.text
    assert (await listed(web), (await chat.state()).title) == (["chat"], None)


@pytest.mark.parametrize("labels", ["team=a", "", '{"\\ud800": "a"}', "[" * 2000])
async def test_labels_in_a_query_must_be_json(web, labels):
    response = await web.get("/v1/runs", params={"labels": labels})
    assert refused(response) == (400, "invalid")
    assert "labels" in response.text


async def test_a_search_is_narrowed_by_labels_and_paged(web, client):
    for id in "abc":
        run = await client.create_run(id, agents=["helper"], labels={"team": "y" if id == "b" else "x"})
        await run.send(f"A rare Zebra in {id}", id="m")
    query = {"text": "zebra RARE", "labels": '{"team": "x"}', "limit": 1}
    (first,) = (await web.get("/v1/search", params=query)).json()
    assert first.items() >= {"run_id": "c", "message_id": "m", "title": None}.items()
    assert "Zebra" in first["snippet"]
    (second,) = (await web.get("/v1/search", params={**query, "cursor": first["cursor"]})).json()
    assert second["run_id"] == "a"
    assert (await web.get("/v1/search", params={**query, "cursor": second["cursor"]})).json() == []


async def test_a_search_is_never_query_syntax(web, chat):
    await chat.send("A zebra is near")
    for text, hits in [("NEAR(", 1), ('"zebra', 1), ("zebra OR lion", 0), ("z%a", 0)]:
        assert len((await web.get("/v1/search", params={"text": text})).json()) == hits, text
    for text in ('"', "*", "%", "", "zebra\0", "x" * 1001):
        assert refused(await web.get("/v1/search", params={"text": text})) == (400, "invalid"), text
    assert refused(await web.get("/v1/search")) == (400, "invalid")


@keyed
@pytest.mark.parametrize("path", ["/v1/search?text=zebra", "/v1/runs?limit=5"])
async def test_a_cursor_from_another_space_is_refused(web, client, path):
    for space in ("default", "eve"):
        await client.space(space).create_run(agents=["helper"], title="Zebra")
    (row,) = (await web.get(path)).json()
    url = web.base_url.join(path).copy_add_param("cursor", row["cursor"])
    assert (await web.get(url)).json() == []
    assert refused(await web.get(url, headers=bearer(token("eve")))) == (400, "invalid")


async def test_annotations_come_with_a_send_and_are_merged_later(web, client, chat):
    await client.workspace("desk").open_tab("one", run=chat)
    for id, path in {"a": RUN, "b": TAB}.items():
        await web.post(f"{path}/messages", json={"text": "Hi", "id": id, "annotations": {"x": 1, "y": [2]}})
    changed = await web.patch(f"{RUN}/messages/a", json={"annotations": {"x": None, "vote": "up"}})
    assert changed.status_code == 204
    too_large = await web.patch(f"{RUN}/messages/a", json={"annotations": {"x": "x" * 5000}})
    assert refused(too_large) == (413, "too_large")
    assert refused(await web.patch(f"{RUN}/messages/none", json={"annotations": {"x": 1}}))[0] == 404
    shown = [message["annotations"] for message in (await web.get(RUN)).json()["messages"]]
    assert shown == [{"y": [2], "vote": "up"}, {"x": 1, "y": [2]}]


@pytest.fixture
async def edited(chat, puppet):
    await puppet.answer(await chat.send("Old", id="old"), "First")
    await puppet.answer(await chat.send("New", id="new", replaces="old"), "Second")


async def test_versions_are_listed_and_one_is_selected(web, chat, edited):
    versions = (await web.get(f"{RUN}/messages/new/versions")).json()
    numbered = [(each["text"], each["version"], each["version_count"]) for each in versions]
    assert numbered == [("Old", 1, 2), ("New", 2, 2)]
    assert (await web.post(f"{RUN}/messages/old/select")).status_code == 204
    assert texts(await chat.state()) == ["Old", "First"]


async def test_the_answers_before_a_regenerate_that_wrote_nothing_are_listed(web, chat, edited):
    await chat.regenerate()
    await chat.stop()
    assert [each["text"] for each in (await web.get(f"{RUN}/versions")).json()] == ["Second"]


async def test_a_version_of_another_run_is_not_found(web, client, edited):
    other = await client.create_run("other", agents=["nobody"])
    await other.send("Mine")
    before = await other.state()
    assert refused(await web.get("/v1/runs/other/messages/old/versions")) == (404, "not_found")
    assert refused(await web.post("/v1/runs/other/messages/old/select")) == (404, "not_found")
    assert (await other.state()).messages == before.messages


async def test_a_message_is_deleted_unless_the_run_is_busy(web, chat, edited):
    assert (await web.delete(f"{RUN}/messages/new")).status_code == 204
    assert refused(await web.get(f"{RUN}/messages/new")) == (404, "not_found")
    await chat.send("Busy", id="busy")
    assert refused(await web.delete(f"{RUN}/messages/busy")) == (409, "run_busy")
    assert texts(await chat.state()) == ["Second", "Busy"]


@pytest.mark.parametrize(("inherit", "is_own"), [({}, False), ({"inherit": True}, True)])
async def test_new_agents_can_inherit_the_answers(web, chat, stage, inherit, is_own):
    sent = await chat.send("Hi")
    await (await stage.turn("Hi")).finish("Hello")
    await sent.result()
    await web.put(f"{RUN}/agents", json={"agents": ["other"], **inherit})
    await chat.send("Again")
    history = await (await stage.turn("Again", "other")).turn.history()
    assert (history[1].role == "assistant") == is_own
