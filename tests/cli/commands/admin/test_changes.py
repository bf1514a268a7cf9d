import json
import signal

from tests.support.changes import logged


async def test_changes_prints_each_change_safely_and_moves_its_consumers_cursor(cli, client, output):
    run = await client.create_run("chat", agents=["helper"])
    await run.send("secret", author="ann\x1b[2J")
    command = await cli("changes", "audit", "--kind", "message_added", "--kind", "run_deleted")
    await command.prints("message_added space=default run=chat by=ann\\x1b[2J role=user message=")
    await run.delete()
    await command.prints("run_deleted")
    command.process.send_signal(signal.SIGINT)
    _, out, err = await command.ends()
    assert (len(out.splitlines()), err, "secret" in out) == (2, "", False)
    assert await logged(client, "audit") == []

    await output("changes", "audit", "--forget")
    command = await cli("changes", "audit", "--json")
    await command.prints("run_deleted")
    first = json.loads(command.out.splitlines()[0])
    assert (first["kind"], first["space"], first["run_id"]) == ("run_created", "default", "chat")


async def test_spaces_prints_a_row_for_each(client, output):
    await client.space("team\u202ea").create_run(agents=["helper"])
    heading, row = (await output("spaces")).splitlines()
    assert heading.split()[:3] == ["SPACE", "RUNS", "BYTES"]
    name, runs, _, *tokens = row.split()
    assert (name, runs, tokens) == ("team\\u202ea", "1", ["0", "0"])
