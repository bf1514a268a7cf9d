import json


async def test_rm_space_deletes_the_space_that_it_names_and_no_other(client, output):
    spaces = [client.space(name) for name in ("team é", "other", "default")]
    for space in spaces:
        await space.create_run("chat", agents=["bot"])
    assert await output("rm-space", "team é", RUNWIRE_SPACE="other") == "Deleted the space 'team é'.\n"
    assert [len(await space.list_runs()) for space in spaces] == [0, 1, 1]
    assert json.loads(await output("rm-space", "team é", "--json")) == {"space": "team é", "deleted": True}
    assert await output("rm-space", "taem") == "Deleted the space 'taem', which had no runs.\n"


async def test_rm_space_refuses_an_empty_name_and_deletes_nothing(client, cli):
    await client.create_run("chat", agents=["bot"])
    code, out, err = await (await cli("rm-space", "")).ends()
    assert (bool(code), out, len(await client.list_runs())) == (True, "", 1)
    assert "A space is 1 to 256 characters" in err
