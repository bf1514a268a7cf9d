import re
from typing import get_args

from runwire_protocol.changes import ChangeKind
from tests.docs.generated import ROOT
from tests.docs.playing import play

PAGE = ROOT / "docs/changes.md"


async def test_the_example_prints_what_the_page_says(tmp_path):
    printed = await play(PAGE, tmp_path)
    assert f"It prints:\n\n```text\n{printed['python meter.py']}```" in PAGE.read_text()


def test_the_page_has_a_row_for_each_kind():
    assert tuple(re.findall(r"^\| `(\w+)` \|", PAGE.read_text(), re.MULTILINE)) == get_args(ChangeKind)
