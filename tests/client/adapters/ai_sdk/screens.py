"""What a person and a screen do while a turn waits."""

from tests.support.stage import until


async def question_of(run):
    return (await until(run, lambda state: state.questions)).questions[0]


async def screens_call(run):
    state = await until(run, lambda state: any(call.client for call in state.calls))
    return next(call for call in state.calls if call.client)


async def run_on_screen(run, output, **options):
    call = await screens_call(run)
    assert await run.claim_call(call.id)
    await run.finish_call(call.id, output, **options)
    return call


async def text_of(sent):
    return "".join(message.text for message in await sent.result())
