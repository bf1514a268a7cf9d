"""The client refuses a bad argument as `invalid`, and names it."""

import pytest

import runwire


@pytest.mark.parametrize("bad", [None, True, 1.5, "", "a/b", "a\0b", "\ud800", object], ids=ascii)
async def test_a_bad_id_is_refused_before_it_can_name_a_topic(client, bad):
    for name, get in {
        "run": client.run,
        "workspace": client.workspace,
        "tab": client.workspace(1).tab,
    }.items():
        with pytest.raises(runwire.RunwireError, match=f"Bad `{name}`") as raised:
            get(bad)
        assert raised.value.code == "invalid"


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("agents", lambda client: client.create_run(agents=None)),
        ("agents", lambda client: client.run("chat").set_agents(7)),
        ("files", lambda client: client.run("chat").send("Hi", files=runwire.File("image/png", data=b"x"))),
        ("limit", lambda client: client.run("chat").history(limit="10")),
        ("layout", lambda client: client.workspace("desk").save_layout(["a"])),
    ],
)
async def test_an_argument_of_the_wrong_type_is_invalid_and_named(client, name, call):
    with pytest.raises(runwire.RunwireError, match=f"Bad `{name}`") as raised:
        await call(client)
    assert raised.value.code == "invalid"


@pytest.mark.parametrize(("name", "bad"), [("url", None), ("timeout_s", "10"), ("timeout_s", -1)])
async def test_connect_names_a_bad_argument(broker, name, bad):
    with pytest.raises(runwire.RunwireError, match=f"Bad `{name}`"):
        async with runwire.connect(**{"url": broker.url, name: bad}):
            pass
