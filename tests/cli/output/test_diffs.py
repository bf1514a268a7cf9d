import pytest

from runwire import Question, ToolCall
from runwire_cli.output.diffs import COMPARED_LINES, diff_lines


def lines(data):
    return diff_lines(Question("q", "chat", "May I?", call=ToolCall("edit", {}), data=data))


def changed(old, new, path="a"):
    return lines({"diffs": [{"path": path, "old_text": old, "new_text": new}]})


def test_no_text_can_pass_for_a_line_of_the_diff_or_reach_the_terminal():
    assert changed(None, "@@ b\n\x1b[2J\x0c-x\n", path="a\n+b") == [
        "@@ a +b (new file)",
        "@@ -0,0 +1,2 @@",
        "+@@ b",
        r"+\x1b[2J\x0c-x",
    ]


def test_a_change_of_line_endings_alone_shows():
    assert changed("a\nb\n", "a\r\nb")[2:] == ["-a", "-b", r"+a\r", "+b", r"\ No newline at the end"]


def test_a_file_too_long_to_compare_is_shown_whole():
    old = "x\n" * COMPARED_LINES
    assert len(changed(old, old + "y\n")) == 2 * COMPARED_LINES + 2


@pytest.mark.parametrize("data", [None, "cut…", {}, {"diffs": 5}, {"diffs": [{"path": "a", "new_text": 5}]}])
def test_data_of_another_shape_is_no_diff(data):
    assert lines(data) == []
