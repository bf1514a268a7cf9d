"""The change log tells of all that happens, to consumers that come, go and share a name."""

import asyncio
import time
from contextlib import aclosing

import runwire
from runwire import NewMessage, Usage
from runwire_actors.services.change_log.expiry import sweep
from runwire_protocol.plain_json import plain
from tests.support.changes import kinds, logged, read_through
from tests.support.stage import until


async def test_a_conversation_is_logged_in_order_with_who_acted_and_none_of_its_text(client, run, puppet):
    sent = await run.send("secret question", author="ann", metadata="secret", claims={"secret": 1})
    played = await puppet.turn()
    asking = asyncio.create_task(played.turn.ask("secret prompt"))
    (question,) = (await until(run, lambda state: state.questions)).questions
    await run.answer(question.id, "secret value", note="secret note", author="bob")
    await asking
    await played.turn.add_usage(input_tokens=7, output_tokens=2, model="m1")
    await played.finish("secret answer")
    (answer,) = await sent.result()
    await run.update(title="secret title")
    await run.annotate(answer.id, {"secret": 1})
    await run.send("secret edit", replaces=sent.id, author="cy")
    await (await puppet.turn()).write("secret")
    await until(run, lambda state: state.messages[-1].text == "secret")
    await run.delete()

    changes = await logged(client)
    assert [(change.kind, change.author) for change in changes] == [
        ("run_created", None),
        ("message_added", "ann"),
        ("question_opened", "ann"),
        ("question_closed", "bob"),
        ("usage_added", "ann"),
        ("message_added", "ann"),
        ("turn_ended", "ann"),
        ("run_updated", None),
        ("transcript_changed", None),
        ("transcript_changed", "cy"),
        ("message_added", "cy"),
        ("turn_ended", "cy"),
        ("run_deleted", None),
    ]
    _, asked, opened, closed, used, added, ended, *_, cut_off, _ = changes
    assert (asked.message_id, asked.role, added.message_id, added.role) == (
        sent.id,
        "user",
        answer.id,
        "assistant",
    )
    assert (opened.question_id, closed.question_id, closed.answered) == (question.id, question.id, True)
    assert (used.usage, used.model, used.agent, used.turn_id) == (Usage(7, 2), "m1", "helper", played.turn.id)
    assert (ended.turn.state, ended.turn.usage, ended.message_id) == ("completed", Usage(7, 2), sent.id)
    assert (ended.written_chars, cut_off.written_chars, cut_off.turn.reason) == (13, 6, "deleted")
    assert {change.run_id for change in changes} == {"chat"}
    assert len({change.id for change in changes}) == len(changes)
    assert "secret" not in str(plain(changes))
    assert (await logged(client))[: len(changes)] == changes


async def test_a_tree_logs_each_question_and_each_token_once_and_no_error_text(client, worker, serve):
    @worker.agent
    async def boss(turn):
        await (await turn.spawn("clerk", "Work")).result()

    @worker.agent
    async def clerk(turn):
        await turn.ask("May I?")
        await turn.add_usage(input_tokens=5)
        raise runwire.TurnFailed("secret")

    await serve(worker)
    run = await client.create_run("tree", agents=["boss"])
    await run.send("Go", author="ann")
    await run.answer((await until(run, lambda state: state.questions)).questions[0].id, "yes")
    await until(run, lambda state: state.activity == "idle")

    changes = await logged(client)
    once = [c for c in changes if c.kind in ("question_opened", "question_closed", "usage_added")]
    assert [change.run_id for change in once] == ["tree~1"] * 3
    ended = [(c.run_id, c.author, c.turn.state, c.turn.error) for c in changes if c.kind == "turn_ended"]
    assert ended == [("tree~1", "ann", "failed", None), ("tree", "ann", "failed", None)]


async def test_usage_that_comes_after_its_run_was_deleted_or_made_again_is_still_logged(client, run, puppet):
    await run.send("Hi", author="ann")
    turn = (await puppet.turn()).turn
    await run.delete()
    await turn.add_usage(output_tokens=3)
    await client.create_run("chat", agents=["helper"])
    await turn.add_usage(output_tokens=4)

    used = [(c.author, c.usage.output_tokens) for c in await logged(client) if c.kind == "usage_added"]
    assert used == [("ann", 3), ("ann", 4)]
    assert (await run.state()).usage == Usage()


async def test_usage_is_logged_though_its_agent_is_cancelled_before_the_report_has_left(client, run, puppet):
    await run.send("Hi")
    turn = (await puppet.turn()).turn
    first, behind_it = (asyncio.create_task(turn.add_usage(output_tokens=n)) for n in (1, 2))
    await asyncio.sleep(0)
    behind_it.cancel()
    await first
    await turn.add_usage(output_tokens=3)

    assert [c.usage.output_tokens for c in await logged(client) if c.kind == "usage_added"] == [1, 2, 3]


async def test_an_approval_is_told_from_other_questions_by_its_call(client, run, puppet):
    await run.send("Pay", author="ann")
    call = await (await puppet.turn()).turn.report_call(runwire.ToolCall("pay", {}))
    asking = asyncio.create_task(call.ask_approval())
    await until(run, lambda state: state.questions)
    await run.stop()
    await asyncio.gather(asking, return_exceptions=True)

    changes = await logged(client)
    opened, closed = (change for change in changes if change.question_id)
    assert [change.author for change in changes if change.role == "tool"] == ["ann"]
    assert (opened.call_id, closed.answered, closed.author) == (call.id, False, None)


async def test_imports_forks_versions_and_deleted_messages_are_logged(client, run):
    (post,) = await run.append([NewMessage("assistant", "A post")])
    await run.append([NewMessage("user", "x" * 40_000) for _ in range(3)])
    await run.delete_message(post)
    await run.fork(id="copy")

    changes = await logged(client)
    assert [(c.run_id, c.kind, c.message_id == post) for c in changes] == [
        ("chat", "run_created", False),
        ("chat", "message_added", True),
        ("chat", "transcript_changed", False),
        ("chat", "message_added", False),
        ("chat", "transcript_changed", True),
        ("copy", "run_created", False),
    ]


async def test_a_consumer_goes_on_after_what_it_acknowledged_in_each_space(client):
    spaces = [client.space(f"team-{number}") for number in range(6)]
    for space in spaces:
        for name in "abc":
            await space.create_run(name, agents=["helper"])
    async with aclosing(client.admin.changes("billing")) as changes:
        first = [await anext(changes) for _ in range(18)]
        await asyncio.gather(*(change.ack() for change in first if change.run_id == "b"))
    async with aclosing(client.admin.changes("billing")) as changes:
        again = [await anext(changes) for _ in range(6)]
    assert {change.id for change in again} == {change.id for change in first if change.run_id == "c"}


async def test_of_two_processes_with_one_name_one_at_a_time_gets_a_space(client):
    await client.create_run("a", agents=["helper"])
    one, other = client.admin.changes("billing"), client.admin.changes("billing")
    async with aclosing(one), aclosing(other):
        held = await anext(one)
        await client.create_run("b", agents=["helper"])
        assert (await anext(one)).run_id == "b"
        waiting = asyncio.create_task(read_through(other, lambda change: change.space == held.space))
        await held.ack()
        assert not waiting.done()
        await one.aclose()
        assert [change.run_id for change in await waiting] == ["b"]


async def test_spaces_are_listed_by_name_with_their_runs_size_and_usage(client, puppet):
    run = await client.space("b").create_run(agents=["helper"])
    sent = await run.send("x" * 10_000)
    played = await puppet.turn()
    await played.turn.add_usage(input_tokens=3, output_tokens=4)
    await played.finish("Done")
    await sent.result()
    await client.space("b").create_run(agents=["helper"])
    await client.space("é c").workspace("desk").open_tab()
    await client.space("a").create_run(agents=["helper"])
    await (await client.space("ab").create_run(agents=["helper"])).delete()

    a, b = await client.admin.spaces(limit=2)
    (c,) = await client.admin.spaces(cursor=b.cursor)
    assert [(s.name, s.runs, s.usage) for s in (a, b, c)] == [
        ("a", 1, Usage()),
        ("b", 2, Usage(3, 4)),
        ("é c", 0, Usage()),
    ]
    assert 0 < c.bytes < a.bytes < 10_000 < b.bytes < 20_000


async def expire_all(broker):
    runtime = broker._server.runtime
    await sweep(runtime.ports, runtime.consumers, before=time.time())
    await runtime.journal.latest.wait()


async def test_only_a_consumer_that_missed_entries_is_told_of_a_gap_and_nothing_stays(client, broker, site):
    await logged(client, "slow")
    await logged(client, "quick", ack=True)
    await expire_all(broker)

    (gap,) = await logged(client, "slow")
    assert (gap.kind, gap.space, gap.run_id) == ("gap", site.space, None)
    assert (await logged(client, "slow", ack=True))[0].id == gap.id
    assert kinds(await logged(client, "quick", ack=True)) == ["run_created"] * 2
    assert kinds(await logged(client, "new", ack=True)) == ["run_created"] * 3

    await expire_all(broker)
    for consumer in ("slow", "quick"):
        await client.admin.forget_consumer(consumer)
    await expire_all(broker)
    assert site.query("SELECT owner FROM records WHERE owner IN ('changes', 'cursors')") == []
