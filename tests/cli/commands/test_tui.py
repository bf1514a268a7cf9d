import sys
from asyncio.subprocess import STDOUT

from tests.support.processes import run_to_end

WITHOUT_TEXTUAL = "import sys; sys.modules['textual'] = None; from runwire_cli.main import main; main()"


async def python(*arguments):
    code, output, _ = await run_to_end(sys.executable, *arguments, stderr=STDOUT)
    return code, output


async def test_without_textual_only_the_tui_fails_and_it_names_the_install_command(broker):
    code, output = await python("-c", WITHOUT_TEXTUAL, "tui", "--url", broker.url)
    assert (code, "pip install 'textual>=" in output) == (1, True)
    assert (await python("-c", WITHOUT_TEXTUAL, "ls", "--url", broker.url))[0] == 0


async def test_an_unknown_run_is_refused_before_the_terminal_is_taken_over(broker):
    code, output = await python("-m", "runwire_cli", "tui", "nope", "--url", broker.url)
    assert (code, output) == (1, "runwire: There is no run 'nope' in this space. Create it first.\n")
