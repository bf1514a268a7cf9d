import asyncio
import signal
import sys
from asyncio.subprocess import PIPE

import pytest

from runwire import RunwireError
from runwire_cli.harness.processes import read_line, running, running_runwire, send_signal

READS_ITS_INPUT = sys.executable, "-c", "import sys; print('up', flush=True); sys.stdin.read(); sys.exit(7)"


async def test_a_paused_process_ends_with_its_block_and_can_still_be_signalled():
    async with running(*READS_ITS_INPUT, stdin=PIPE, stdout=PIPE) as process:
        assert await read_line(process) == "up\n"
        send_signal(process, signal.SIGSTOP)
    send_signal(process, signal.SIGTERM)
    assert process.returncode == -signal.SIGKILL


async def test_without_a_signal_a_process_is_ended_by_closing_its_input():
    async with running(*READS_ITS_INPUT, end_with=None, stdin=PIPE, stdout=PIPE) as process:
        await read_line(process)
    assert process.returncode == 7


async def test_a_command_that_never_gets_ready_is_an_error():
    with pytest.raises(RunwireError, match="`runwire worker` did not start"):
        async with running_runwire("worker", "--no-such-flag"):
            pass


async def test_the_block_ends_although_much_output_is_unread():
    talkative = sys.executable, "-c", "print('x' * 3_000_000)"
    async with asyncio.timeout(20), running(*talkative, end_with=None, stdout=PIPE) as process:
        pass
    assert process.returncode == 0
