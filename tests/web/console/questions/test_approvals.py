"""A click answers only the question that the person saw."""

import asyncio

import pytest
from playwright.async_api import expect

import runwire
from tests.support.ui_fixtures import long_call, one_after_the_other

pytestmark = pytest.mark.needs("chromium")


def card(ui):
    return ui.page.get_by_role("group", name="Approval of")


async def aim(ui):
    """Put the pointer on the last Approve, once that is ready, and stop the page's timers."""
    await expect(approve := ui.button("Approve").last).to_be_enabled()
    await approve.hover()
    await ui.page.evaluate("""() => {
        const real = setTimeout, held = [];
        window.setTimeout = (work, ms) => (ms > 500 && ms < 1000 ? -held.push(work) : real(work, ms));
        window.goOn = () => ((window.setTimeout = real), held.forEach((work) => work()));
    }""")


async def click(ui):
    under = "document.querySelector('button:hover')?.textContent === 'Approve'"
    await ui.page.wait_for_function(under)
    await ui.page.mouse.down()
    await ui.page.mouse.up()


async def deny(ui):
    await ui.page.evaluate("goOn()")
    await ui.button("Deny").click()


async def test_a_double_click_does_not_approve_the_card_that_comes_next(console, run, played):
    ui, asking = await console(run), one_after_the_other(played.turn, "ann", "everyone")
    await aim(ui)
    await click(ui)
    await expect(card(ui)).to_contain_text("everyone")
    await click(ui)
    await deny(ui)
    assert await asking == [True, False]
    await expect(ui.alert).to_have_count(0)


async def test_a_late_click_approves_nothing_and_its_screen_is_told_who_answered(console, run, played):
    ui, asking = await console(run), one_after_the_other(played.turn, "ann", "everyone")
    await aim(ui)
    await run.answer((await run.state()).questions[0].id, True, author="bo")
    await expect(card(ui)).to_contain_text("everyone")
    await click(ui)
    await expect(ui.alert).to_have_text("An earlier call of email was approved on another screen by bo.")
    await deny(ui)
    assert await asking == [True, False]


async def test_a_card_that_moves_under_the_pointer_is_not_approved(console, run, played):
    ui, calls = await console(run), [runwire.ToolCall("email", {"to": "ann"})] * 2
    await ui.page.set_viewport_size({"width": 900, "height": 1200})
    calling = asyncio.create_task(played.turn.call_tools(calls))
    await expect(card(ui)).to_have_count(2)
    await aim(ui)
    await run.add_context("A row that pushes both cards up")
    await expect(ui.button("Approve").first).to_be_disabled()
    await run.stop()
    await asyncio.gather(calling, return_exceptions=True)


async def test_all_of_a_sub_agents_long_call_can_be_read_and_a_short_argument_is_in_sight(
    console, run, played, stage
):
    _, child = await stage.spawn(played, "scout")
    ui, calling = await console(run), long_call(child.turn)
    await expect(card(ui).get_by_text("/etc/passwd")).to_be_in_viewport()
    await expect(card(ui).get_by_role("definition").last).to_contain_text("THE END")
    await expect(card(ui).get_by_role("term")).to_have_text(["path", "content100,007 characters"])
    await ui.button("Approve").click()
    assert (await calling)[0].output == "/etc/passwd"


async def test_a_call_whose_arguments_have_not_loaded_cannot_be_approved(console, page, run, played):
    await page.route(
        "**/messages/*", lambda route: route.fulfill(status=403, json={"error": {"code": "forbidden"}})
    )
    ui, calling = await console(run), long_call(played.turn)
    await expect(ui.button("Deny")).to_be_enabled()
    await expect(ui.button("Approve")).to_be_disabled()
    await page.unroute_all()
    await card(ui).get_by_role("button", name="Try again").click()
    await ui.button("Approve").click()
    await calling


async def test_a_card_neither_rounds_a_number_nor_hides_a_character(console, run, played):
    ui = await console(run)
    call = await played.turn.report_call(
        runwire.ToolCall("pay", {"to": 1234567890123456789, "memo": "a\u202eb"})
    )
    asking = asyncio.create_task(call.ask_approval())
    await expect(card(ui).get_by_role("definition")).to_have_text(["1234567890123456789", r"a\u{202e}b"])
    await ui.button("Deny").click()
    await asking


async def test_a_tool_is_always_allowed_until_it_is_forgotten(console, run, played):
    ui, asking = await console(run), one_after_the_other(played.turn, "ann", "bo")
    await expect(ui.button("Always allow")).to_be_enabled()
    await ui.button("Edit arguments").click()
    await expect(ui.page.get_by_role("textbox", name="Arguments")).to_be_visible()
    assert await ui.button("Always allow").is_disabled()  # it would run the call without the edit
    await ui.button("Discard edits").click()
    await ui.button("Always allow").click()
    assert await asking == [True, True]
    await expect(ui.page.get_by_role("heading", name="Always allowed")).to_contain_text("whoever allowed it")
    await ui.page.get_by_role("region", name="Always allowed").get_by_label("Forget email").click()
    await expect(ui.page.get_by_role("region", name="Always allowed")).to_have_count(0)
    asking = one_after_the_other(played.turn, "cy")
    await ui.button("Deny").click()
    assert await asking == [False]


async def test_a_double_click_does_not_always_allow_the_card_that_comes_next(console, run, played):
    ui, asking = await console(run), one_after_the_other(played.turn, "ann", "everyone")
    await aim(ui)
    await click(ui)
    await expect(card(ui)).to_contain_text("everyone")
    await ui.button("Always allow").click(force=True)
    await deny(ui)
    assert await asking == [True, False]


@pytest.fixture
async def paying(client, worker, serve):
    """`await paying(arguments)` gives a run that asks to pay, and a list that gets what the tool is given."""
    paid = []

    @worker.tool(approval=lambda arguments: True)
    async def pay(details: dict, memo: str) -> str:
        paid.append((details, memo))
        return "paid"

    @worker.agent
    async def payer(turn):
        yield (await turn.call_tools([runwire.ToolCall("pay", turn.metadata)]))[0].output

    async def paying(arguments):
        await (run := await client.create_run(agents=["payer"])).send("Pay", metadata=arguments)
        return run, paid

    await serve(worker)
    return paying


async def test_an_edit_changes_only_what_was_typed_and_a_bad_one_is_kept_and_runs_nothing(console, paying):
    details = {"to": 1234567890123456789, "rate": 1.0, "hidden": "a\u202eb\U000e0041", "long": "x" * 40_000}
    run, paid = await paying({"details": details, "memo": "rent"})
    ui = await console(run)
    await ui.button("Edit arguments").click()
    await expect(ui.button("Always allow")).to_have_count(0)  # a function decides call by call
    editor = ui.page.get_by_role("textbox", name="Arguments")
    text = await editor.input_value()
    assert text.isascii()

    too_deep = '{"memo": ' + "[" * 500 + "]" * 500 + "}"
    for bad, problem in [('{"memo": ', "not JSON"), ("null", "a JSON object"), (too_deep, "nested")]:
        await editor.fill(bad)
        await ui.button("Approve").click()
        await expect(card(ui).get_by_role("alert")).to_contain_text(problem)
        await expect(editor).to_have_value(bad)

    await editor.fill(text.replace("rent", "food").replace('"rate"', '"from": 9007199254740993, "rate"'))
    await ui.button("Approve").click()
    await expect(ui.texts).to_contain_text(["Pay", "The user changed the arguments"])
    assert paid == [({**details, "from": 9007199254740993}, "food")]
    assert isinstance(paid[0][0]["rate"], float)
    await expect(ui.transcript.locator(".tool summary")).to_have_text("payArguments editedDone")


async def test_a_browser_that_would_round_a_number_refuses_the_edit(console, page, paying):
    await page.add_init_script("""
      const parse = JSON.parse;
      JSON.parse = (text, reviver) => parse(text, reviver && ((key, value) => reviver(key, value)));
    """)
    run, paid = await paying({"details": {}, "memo": "rent"})
    ui = await console(run)
    await ui.button("Edit arguments").click()
    await ui.page.get_by_role("textbox", name="Arguments").fill('{"details": {"to": 9007199254740993}}')
    await ui.button("Approve").click()
    await expect(ui.alert).to_contain_text("would round")
    await ui.button("Discard edits").click()
    await ui.button("Edit arguments").click()
    await expect(ui.page.get_by_role("textbox", name="Arguments")).to_be_focused()  # and no change is no edit
    await ui.button("Approve").click()
    await expect(ui.texts).to_have_text(["Pay", "paid"])
    assert paid == [({}, "rent")]

    await (await paying({"details": {"to": 9007199254740993}, "memo": ""}))[0].update(title="Large")
    await ui.page.get_by_role("button", name="Large").click()
    await ui.button("Edit arguments").click()
    await expect(ui.alert).to_contain_text("would round")


async def test_a_change_is_shown_as_a_diff_before_it_is_approved(console, run, played):
    old = "".join(f"line {number}\n" for number in range(30))
    new = old.replace("line 5\n", "<b>five</b>\u202e\n").replace("line 20\n", "").removesuffix("\n")
    diffs = [
        {"path": "a.txt", "old_text": old, "new_text": new},
        {"path": "b.txt", "old_text": None, "new_text": "new\r\n"},
    ]
    ui, call = await console(run), await played.turn.report_call(runwire.ToolCall("edit", {"path": "a.txt"}))
    asking = asyncio.create_task(call.ask_approval(data={"diffs": diffs, "why": "tidier"}))
    await expect(card(ui).locator("figcaption")).to_have_text(["a.txt+2 −3", "b.txtNew file · +1 −0"])  # noqa: RUF001
    await expect(card(ui).get_by_role("deletion")).to_have_text(["line 5", "line 20", "line 29"])
    await expect(card(ui).get_by_role("insertion")).to_have_text([r"<b>five</b>\u{202e}", "line 29", "new␍"])
    await expect(card(ui).locator(".diff small")).to_have_text(
        ["2 unchanged lines", "8 unchanged lines", "2 unchanged lines", "No line break at the end"]
    )
    await expect(card(ui)).to_contain_text("tidier")
    await expect(card(ui).get_by_role("definition")).to_have_text(["a.txt"])
    await expect(ui.button("Edit arguments")).to_have_count(0)  # the agent runs a reported call itself
    await ui.button("Approve").click()
    assert await asking


async def test_diffs_of_another_shape_are_shown_as_they_are(console, run, played):
    ui, call = await console(run), await played.turn.report_call(runwire.ToolCall("edit", {}))
    asking = asyncio.create_task(call.ask_approval(data={"diffs": [None, {"path": "a.txt", "new_text": 7}]}))
    await expect(card(ui)).to_contain_text('"new_text": 7')
    await ui.button("Deny").click()
    assert not await asking


async def test_a_diff_is_not_repeated_unless_the_arguments_say_more(console, run, played):
    diff = {"path": "f.txt", "old_text": "one\ntwo\nthree\n", "new_text": "one\nTWO\nthree\n"}
    ui = await console(run)
    await ui.page.set_viewport_size({"width": 1200, "height": 800})
    more, other = diff | {"mode": "777"}, diff | {"new_text": ""}
    for shown, given in [(diff, diff), (more, more), (diff, other)]:
        arguments = {"input": {"path": "f.txt"}, "diffs": [given]}
        call = await played.turn.report_call(runwire.ToolCall("edit", arguments))
        asking = asyncio.create_task(call.ask_approval(data={"always_allow": "All edits", "diffs": [shown]}))
        await expect(card(ui)).to_contain_text("Always allow means “All edits”")
        await expect(card(ui).get_by_role("term")).to_have_count(1 if given is diff else 2)
        if given is diff:
            await expect(ui.button("Approve")).to_be_in_viewport(ratio=1)
        await ui.button("Deny").click()
        await asking
        await expect(card(ui)).to_have_count(0)
