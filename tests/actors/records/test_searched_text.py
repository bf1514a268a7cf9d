"""The words that a person reads in a message are the words that search finds."""

import json

import pytest

from runwire import Message, Source, Text, ToolResult
from runwire_actors.records.searched_text import searched_text

LETTER = {"body": 'Dear "Zoë",\nRefund\t北京 😀 C:\\new'}
READ = 'Dear "Zoë",\nRefund\t北京 😀 C:\\new'


def result(output):
    return Message("m", "tool", (ToolResult("read", "c", output),))


def test_parts_do_not_run_into_each_other():
    parts = Text("It is sunny"), Source("https://example.com"), Text("Tomorrow it rains")
    assert searched_text(Message("m", "assistant", parts)) == "It is sunny\nTomorrow it rains"


@pytest.mark.parametrize("output", [LETTER, json.dumps(LETTER), json.dumps([LETTER], indent=2)])
def test_json_is_read_without_its_escapes(output):
    assert READ in searched_text(result(output))


@pytest.mark.parametrize("output", ["[INFO] C:\\new", '["\\ud83d"]', '["\\ude00"]', "[" * 100_000, "[1.50]"])
def test_other_text_stays_as_it_is(output):
    assert searched_text(result(output)) == output
