"""A model gets a file as what its bytes say that it is, whatever its label."""

import pytest

from runwire import File, Message, to_anthropic, to_openai
from tests.support.sample_files import PDF, PNG, ZIP, in_base64


def sent(file):
    """What each converter makes of a file, as text or else as a media type."""
    history = [Message("m", "user", (file,))]
    content = to_openai(history)[0]["content"]
    (block,) = to_anthropic(history)[0]["content"]
    if isinstance(content, str):
        assert block["text"] == content
        return content
    assert f"data:{block['source']['media_type']};base64,{block['source']['data']}" in str(content)
    return block["source"]["media_type"]


LABELS = [
    "application/x-yaml",
    "application/vnd.ms-excel",
    "",
    "application/octet-stream",
    "video/mp2t",
    "image/png",
]


@pytest.mark.parametrize("label", LABELS)
def test_a_text_file_is_text_under_any_label(label):
    assert sent(File(label, b"a: 1\n", name="a")) == "[File: a]\na: 1\n"


TEXTS = [
    ("id;name\r\n1;Müller\r\n2;Françoise\r\n3;5 €", "cp1252"),
    ("name\tcity\nZoë\tKöln", "utf-16"),
    ("name,city\nBob,Paris\n", "utf-16-le"),
    ("é,a", "utf-8-sig"),
    ("名前,都市\n田中,東京\n", "shift_jis"),
    ("姓名,城市\n张三,北京\n", "gbk"),
    ("имя, город \n Иван, Москва\n", "cp1251"),
    ("ok\n" * 100_000 + "café", "utf-8"),
    ("\x1b[31mERROR\x1b[0m disk\n", "ascii"),
    ("a+b-c +AGE- ~{ab~}", "ascii"),
    ("MZ,Mozambique", "ascii"),
    ("", "ascii"),
]


@pytest.mark.parametrize(("text", "encoding"), TEXTS, ids=[encoding for _, encoding in TEXTS])
def test_text_is_read_in_the_encoding_that_it_was_saved_in(text, encoding):
    assert sent(File("text/plain", text.encode(encoding), name="a")) == f"[File: a]\n{text}"


@pytest.mark.parametrize("label", ["image/jpeg", "text/plain", "", "application/pdf"])
def test_any_other_file_has_its_true_type_or_is_only_named(label):
    assert [sent(File(label, data)) for data in (PNG, PDF)] == ["image/png", "application/pdf"]
    for data in ZIP, bytes(range(256)):
        assert sent(File(label, data, name="a")).startswith("[A file that is not shown: a")


def test_so_it_is_with_a_data_url():
    assert sent(File("image/gif", url=f"data:image/gif;base64,{in_base64(PNG)}")) == "image/png"
    assert sent(File("text/csv", url="data:text/csv,a%2Cb", name="a")) == "[File: a]\na,b"
    assert sent(File("image/png", url="data:;base64,*")) == "[A file that is not shown: image/png]"
