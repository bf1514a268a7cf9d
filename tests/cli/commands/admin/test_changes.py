import json
import signal

from tests.support.changes import logged


async def test_changes_prints_each_change_safely_and_leaves_no_consumer(cli, client, broker):
    run = await client.create_run("chat", agents=["helper"])
    await run.send("secret", author="ann\x1b[2J")
    command = await cli("changes", "--kind", "message_added,run_deleted")
    await command.prints("message_added space=default run=chat by=ann\\x1b[2J role=user message=")
    await run.delete()
    await command.prints("run_deleted")
    command.process.send_signal(signal.SIGTERM)
    _, out, err = await command.ends()
    assert (len(out.splitlines()), err, "secret" in out) == (2, "", False)
    assert broker._server.status().consumers == {}


async def test_changes_moves_the_cursor_of_a_consumer_that_it_is_given_and_can_forget_one(
    cli, client, output
):
    await client.create_run("chat", agents=["helper"])
    command = await cli("changes", "--consumer", "audit", "--json")
    await command.prints("}\n")
    command.process.send_signal(signal.SIGINT)
    change = json.loads((await command.ends())[1])
    assert (change["kind"], change["space"], change["run_id"]) == ("run_created", "default", "chat")
    assert await logged(client, "audit") == []

    await output("changes", "--forget", "audit")
    assert await (await cli("changes", "--forget", "audit")).ends() == (
        1,
        "",
        "runwire: There is no consumer 'audit'.\n",
    )


async def test_spaces_prints_a_row_for_each(client, output):
    await client.space("team\u202ea").create_run(agents=["helper"])
    heading, row = (await output("spaces")).splitlines()
    assert heading.split()[:3] == ["SPACE", "RUNS", "BYTES"]
    name, runs, _, *tokens = row.split()
    assert (name, runs, tokens) == ("team\\u202ea", "1", ["0", "0"])
