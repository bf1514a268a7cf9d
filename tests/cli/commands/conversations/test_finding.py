"""`ls --label`, `search` and `export`."""

import json
import re
import sys

import pytest

from runwire import File, NewMessage, Reasoning, Text, ToolCall, ToolResult
from runwire_broker import Broker
from runwire_broker.broker import listeners_of
from tests.support.processes import ROOT, run_to_end


@pytest.fixture
async def labelled(client):
    for id, labels in {"a": {"team": "x=1", "tier": "gold"}, "b": {"team": "x=1"}, "c": {}}.items():
        run = await client.create_run(id, agents=["bot"], title=f"[red]{id}\x1b", labels=labels)
        await run.append([NewMessage("user", "Refund \x1b[2J the\ninvoice", id=f"of-{id}")])


@pytest.mark.usefixtures("labelled")
async def test_ls_lists_the_runs_that_have_every_label_and_show_prints_them(output):
    async def listed(*flags):
        return sorted(run["id"] for run in json.loads(await output("ls", "--json", *flags)))

    assert await listed("--label", "team=x=1") == ["a", "b"]
    assert await listed("--label", "tier=gold", "--label", "team=x=1") == ["a"]
    assert "labels    team=x=1, tier=gold\n" in await output("show", "a")


@pytest.mark.usefixtures("labelled")
async def test_search_prints_each_hit_as_one_harmless_line_and_goes_on_from_a_cursor(cli, output):
    _, hit = (await output("search", 'INVOICE "refund*', "--label", "tier=gold")).splitlines()
    assert hit.split(maxsplit=3) == ["a", "of-a", "[red]a\\x1b", "Refund \\x1b[2J the invoice"]
    _, out, err = await (await cli("search", "refund", "--limit", "2")).ends()
    rest = json.loads(await output("search", "refund", "--json", "--cursor", err.split()[-1]))
    assert [line[0] for line in out.splitlines()[1:]] + [hit["run_id"] for hit in rest] == ["c", "b", "a"]


@pytest.mark.settings(inline_bytes=1024)
async def test_an_export_is_whole_and_the_program_in_the_docs_loads_it(output, client, tmp_path):
    run = await client.create_run("chat", agents=["bot"])
    await run.append(
        [
            NewMessage("user", [Text("é\x1b\u2028\n"), File("image/png", bytes(range(256)) * 20)]),
            NewMessage("assistant", [Reasoning("Hm", provider_data="signed"), ToolCall("look", {}, "1")]),
            NewMessage("tool", [ToolResult("look", "1", ["x" * 5000])]),
        ]
    )
    lines = await output("export", "chat")
    assert [json.loads(line)["role"] for line in lines.splitlines()] == ["user", "assistant", "tool"]
    assert "\x1b" not in lines
    page = (ROOT / "docs/command-line.md").read_text()
    program = re.search(r"<!-- file: load.py -->\n```python\n(.*?)```", page, re.DOTALL)[1]
    async with Broker(data=tmp_path / "other") as other:
        url = listeners_of(other).own_url
        assert await run_to_end(sys.executable, "-c", program, url, "copy", "bot", typed=lines) == (0, "", "")
        assert await output("export", "copy", "--url", url) == lines
    assert json.loads(lines.splitlines()[1])["parts"][0]["provider_data"] == "signed"
    assert "x" * 5000 in lines
