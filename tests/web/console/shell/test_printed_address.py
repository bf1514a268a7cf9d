"""The address that `serve` and `demo` print on a terminal opens the console, and stays out of logs."""

import asyncio
import os
import re
import sys

import pytest
from playwright.async_api import expect

from tests.support.processes import BrokerProcess

FREE_PORTS = "--listen=tcp://127.0.0.1:0", "--http=127.0.0.1:0"


@pytest.mark.needs("chromium")
@pytest.mark.timeout(180)
@pytest.mark.parametrize("command", ["serve", "demo"])
async def test_it_opens_the_console(command, page, tmp_path):
    screen, terminal = os.openpty()
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "runwire_cli", command, *FREE_PORTS),
        stdout=terminal,
        cwd=tmp_path,
        env={**os.environ, "TERM": "dumb"},
    )
    os.close(terminal)
    try:
        printed = b""
        while not (found := re.search(rb"Open the console: (\S+)\s", printed)):
            printed += await asyncio.to_thread(os.read, screen, 4096)
        await page.goto(found[1].decode())
        await expect(page.get_by_role("textbox", name="Message", exact=True)).to_be_visible()
        assert "token" not in page.url
    finally:
        process.terminate()
        await process.wait()
        os.close(screen)


async def test_a_log_gets_the_command_that_makes_a_token_and_no_token(tmp_path):
    async with BrokerProcess(tmp_path) as broker:
        assert "runwire token me --space default" in await broker.logged("console_needs_token")
        assert "eyJ" not in broker.log
