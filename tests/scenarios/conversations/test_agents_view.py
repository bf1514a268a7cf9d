"""What an agent's `Turn` adds to a conversation, through a real worker."""

from runwire import Data, Ending, NewMessage, ToolCall
from tests.support.stage import refusal


async def test_a_bounded_history_starts_at_a_users_message_and_at_the_summary(run, puppet):
    await run.append([NewMessage(("user", "assistant")[n % 2], f"{n:>10}", id=f"m{n}") for n in range(1200)])
    await run.send("The newest")
    turn = (await puppet.turn()).turn
    assert len(await turn.history()) == 1201
    for bound in ({"last": 50}, {"max_chars": 505}):
        assert [message.id for message in await turn.history(**bound)][:-1] == [
            f"m{n}" for n in range(1152, 1200)
        ]
    await turn.compact("So far", through="m1197")
    assert [(m.role, m.text.strip()) for m in await turn.history(last=50)] == [
        ("context", "So far"),
        ("user", "1198"),
        ("assistant", "1199"),
        ("user", "The newest"),
    ]
    assert (await refusal(turn.history(last=0))).code == "invalid"


async def test_a_view_sees_a_plan_change_arguments_grow_and_the_answer_cut_short(run, puppet):
    async with run.watch() as view:
        sent = await run.send("Go")
        played = await puppet.turn()
        turn = played.turn
        await turn.annotate({"model": "small"})
        await turn.add_part(Data("plan", {"done": 0}, id="plan"))
        for _ in range(500):
            await turn.write_arguments("call-1", "look", "ab")
        await view.until(lambda state: [draft.text for draft in state.call_drafts] == ["ab" * 500])
        await (await turn.report_call(ToolCall("look", {}, "call-1"))).finish("Seen")
        await turn.add_part(Data("plan", {"done": 1}, id="plan"))
        await turn.write("Half a sen")
        await turn.cut_short()
        await played.finish()
        first, last = await sent.result()
        state = await view.until(lambda state: state.activity == "idle")
    assert state == await run.state()
    assert (first.parts[0].value, first.annotations, first.turn_id) == (
        {"done": 1},
        {"model": "small"},
        turn.id,
    )
    assert (last.status, state.messages[0].ending, state.call_drafts) == (
        "partial",
        Ending("completed", "length"),
        (),
    )
