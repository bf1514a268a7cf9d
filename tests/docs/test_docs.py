import asyncio
import os
import re
import sys
from contextlib import AsyncExitStack
from pathlib import Path

import pytest

from tests.docs import generated
from tests.docs.generated import PAGES, ROOT
from tests.support.processes import BrokerProcess, WorkerProcess

EVERY_PAGE = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *PAGES]
each_page = pytest.mark.parametrize("page", EVERY_PAGE, ids=lambda page: page.name)


async def play(page, folder):
    """Save a page's files, run its `sh` commands in order, and give what each printed."""
    text, printed = page.read_text(), {}
    async with AsyncExitStack() as stack:
        broker = await stack.enter_async_context(BrokerProcess(folder / "data"))
        for name, code in re.findall(r"<!-- file: (\S+) -->\n```python\n(.*?)```", text, re.DOTALL):
            (folder / name).write_text(code.replace("tcp://127.0.0.1:7420", broker.url))
        path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        env = {**os.environ, "PATH": path, "PYTHONPATH": str(folder), "RUNWIRE_URL": broker.url}
        for command in "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL)).splitlines():
            if command.startswith("runwire worker "):
                await stack.enter_async_context(WorkerProcess(command.split()[2], broker.url, env=env))
            elif command != "runwire serve":
                process = await asyncio.create_subprocess_shell(command, stdout=-1, cwd=folder, env=env)
                printed[command] = (await process.communicate())[0].decode()
                assert process.returncode == 0, command
    return printed


async def test_the_tutorial_prints_what_it_says(tmp_path):
    printed = await play(ROOT / "docs/tutorial.md", tmp_path)
    assert "That is 3 words. Backwards: three two one" in printed['runwire send chat-1 "one two three"']
    assert "chat-1" in printed["runwire ls"]
    assert "three two one" in printed["runwire show chat-1"]
    assert printed["python chat.py"].strip() == "That is 2 words. Backwards: mind never"
    assert printed["python tabs.py"].startswith("repaired ")


async def test_the_readme_example_prints_what_it_says(tmp_path):
    printed = await play(ROOT / "README.md", tmp_path)
    assert printed["python ui.py"] == "['Hello', 'No, wait', 'You said: No, wait ']\n"


@each_page
def test_every_python_block_is_a_file_that_a_test_runs(page):
    text = page.read_text()
    assert text.count("```python") == text.count("<!-- file: ")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_generated_tables_match_the_code(page):
    assert page.read_text() == generated.regenerated(page), "run: python -m tests.docs.generated"


@each_page
def test_links_lead_to_files(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_tests_that_the_docs_name_exist():
    named = {name for page in EVERY_PAGE for name in re.findall(r"`(test_\w+)`", page.read_text())}
    source = "".join(file.read_text() for file in (ROOT / "tests").rglob("test_*.py"))
    assert named
    assert named - set(re.findall(r"def (test_\w+)", source)) == set()
