"""How a tool's function is run, and what becomes of its output and its exceptions."""

import asyncio
import threading
from dataclasses import dataclass

import pytest

import runwire
from runwire import ToolCall
from tests.support.rounds import answer, calling


@dataclass
class Colour:
    name: str

    def __post_init__(self):
        self.code = {"red": 1}[self.name]


async def test_plain_functions_run_side_by_side_on_threads(worker, serve, client):
    both = threading.Barrier(2)

    @worker.tool
    def meet(call: runwire.Call):
        both.wait(30)
        return call.run_id

    results = calling(worker, ToolCall("meet", {}), ToolCall("meet", ""))
    await serve(worker)
    await answer(client)
    assert [result.output for result in results] == ["run", "run"]


@pytest.mark.parametrize("error", [StopIteration, asyncio.CancelledError])
async def test_what_a_future_cannot_carry_from_a_thread_is_still_a_result(worker, serve, client, error):
    @worker.tool
    def odd():
        raise error

    results = calling(worker, ToolCall("odd", {}))
    await serve(worker)
    await answer(client)
    assert results[0].output.startswith("The tool raised")


async def test_arguments_that_do_not_fit_or_cannot_be_built_are_error_results(worker, serve, client):
    @worker.tool
    async def paint(colour: Colour):
        return colour

    results = calling(worker, *(ToolCall("paint", {"colour": {"name": name}}) for name in ("red", 1, "pink")))
    await serve(worker)
    await answer(client)
    assert results[0].output == {"name": "red"}
    assert "colour.name" in results[1].output
    assert results[2].output == "The tool raised KeyError."


async def test_tools_names_those_of_another_worker_and_hides_the_agents_own(worker, serve, client):
    other = runwire.Worker()

    @other.tool
    async def far():
        """Lives elsewhere."""
        return "from afar"

    @worker.tool
    async def hidden():
        return "ran"

    @worker.agent(tools=["far"])
    async def helper(turn):
        (spec,) = await turn.tools()
        far, hidden = await turn.call_tools([ToolCall("far", {}), ToolCall("hidden", {})])
        return f"{spec.description} {far.output} {hidden.is_error}"

    await serve(other)
    await serve(worker)
    assert (await answer(client)).messages[-1].text == "Lives elsewhere. from afar True"


async def test_a_function_in_tools_stands_for_the_name_that_it_was_offered_under(worker, serve, client):
    @worker.tool(name="search")
    async def search_the_index():
        return "found"

    results = calling(worker, ToolCall("search", {}), tools=[search_the_index])
    await serve(worker)
    await answer(client)
    assert results[0].output == "found"


@pytest.mark.settings(inline_bytes=100)
async def test_large_arguments_and_results_are_cut_only_for_views(worker, serve, client):
    @worker.tool
    async def double(text: str):
        return text * 2

    results = calling(worker, ToolCall("double", {"text": "é" * 500}))
    await serve(worker)
    _, asked, result, _ = (await answer(client)).messages
    assert results[0].output == "é" * 1000
    assert min(asked.dropped_chars, result.dropped_chars) > 0
