import sys

import pytest

from runwire import Message
from runwire_cli.output.answer_printer import AnswerPrinter
from runwire_cli.output.terminal import say


@pytest.mark.parametrize(("terminal", "printed"), [(True, "So \nfar\n"), (False, "So far\n")])
def test_a_remark_breaks_the_answers_line_only_in_a_terminal(capsys, monkeypatch, terminal, printed):
    for stream in (sys.stdout, sys.stderr):
        monkeypatch.setattr(stream, "isatty", lambda: terminal)
    answer, message = AnswerPrinter(named=False), Message(id="m", role="assistant", parts=())
    answer.add(message, "So ", "streaming")
    say("Cut off.")
    answer.add(message, "far", "complete")
    assert capsys.readouterr() == (printed, "runwire: Cut off.\n")
