import re
from textwrap import indent

import pytest

from tests.docs import generated
from tests.docs.generated import PAGES, ROOT
from tests.docs.playing import play

EVERY_PAGE = [*sorted(ROOT.glob("*.md")), ROOT / "examples/README.md", *PAGES]
each_page = pytest.mark.parametrize("page", EVERY_PAGE, ids=lambda page: page.name)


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


async def test_the_tour_of_conversations_prints_what_it_says(tmp_path):
    page = ROOT / "docs/conversations.md"
    printed = await play(page, tmp_path)
    assert f"It prints:\n\n```text\n{printed['python tour.py']}```" in page.read_text()


@each_page
def test_every_python_block_is_a_file_that_a_test_runs_or_an_excerpt_of_an_example(page):
    text = page.read_text()
    excerpts = re.findall(r"<!-- from: (examples/\S+) -->\n```(\w+)\n(.*?)```", text, re.DOTALL)
    assert len(excerpts) == text.count("<!-- from: ")
    for file, _, code in excerpts:
        source = (ROOT / file).read_text()
        assert any(f"\n{indent(code, ' ' * depth)}" in source for depth in range(16)), (
            f"{file} lacks:\n{code}"
        )
    in_python = [code for _, language, code in excerpts if language == "python"]
    assert text.count("```python") == text.count("<!-- file: ") + len(in_python)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_generated_tables_match_the_code(page):
    assert page.read_text() == generated.regenerated(page), "run: python -m tests.docs.generated"


@each_page
def test_links_lead_to_files(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []


@each_page
def test_anchors_lead_to_headings(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#([^)]+)", page.read_text()):
        headings = re.findall(r"^#+ (.+)", (page.parent / (file or page.name)).read_text(), re.MULTILINE)
        assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_tests_that_the_docs_name_exist():
    named = {name for page in EVERY_PAGE for name in re.findall(r"`(test_\w+)`", page.read_text())}
    source = "".join(file.read_text() for file in (ROOT / "tests").rglob("test_*.py"))
    assert named
    assert named - set(re.findall(r"def (test_\w+)", source)) == set()
