import pytest

from runwire_actors.records import words
from runwire_actors.records.words import SLICE_CHARS, SearchWords


def finds(search, text):
    """Whether a search finds a text. Whatever passes the check must be a candidate too."""
    wanted, parts = SearchWords(search), list(words.slices(text))
    passes = {word for part in parts for word in wanted.find(part)} == wanted.all
    terms = {term for part in parts for term in words.terms("space", part)}
    assert wanted.all
    assert not passes or {*wanted.terms("space")} <= terms
    return passes


@pytest.mark.parametrize(
    ("search", "text"),
    [
        ("WORLD hello", "Hello, world!"),
        ("cafe viet lodz", "Café, Việt, Łódź"),
        ("CAFÉ", "cafe\u0301"),
        ("strasse istanbul", "Straße İstanbul"),
        ("ΛΟΓΟΣ", "λόγος"),
        ("ПРИВЕТ", "привет"),
        ("abc ガス", "\uff41\uff42\uff43 ｶﾞｽ"),
        ("case", "snake_case"),
        ("case", "é snake_case"),
        ("acme hyphen", "Acme™ hy\u00adphen"),
        ("हिन्दी", "मैं हिन्दी बोलता हूँ।"),
        ("天气 北京", "今天北京的天气很好。"),
        ("猫", "我的猫很可爱"),
        ("python タワー", "東京タワーでPythonを書く"),
        ("서울", "서울에서"),
        ("ภาษา", "ฉันพูดภาษาไทย"),
        ("x" * 100, "x" * 100),
        ("ok", "\0ok\0"),
    ],
)
def test_a_word_is_found_however_it_is_written(search, text):
    assert finds(search, text)


@pytest.mark.parametrize(
    ("search", "text"),
    [
        ("hell", "hello"),
        ("ello", "hello"),
        ("hello there", "hello"),
        ("ह", "हिन्दी"),
        ("мои", "мой"),
        ("カス", "ガス"),
        ("東京都", "東京と京都"),
    ],
)
def test_a_part_of_a_word_or_another_word_is_not_found(search, text):
    assert not finds(search, text)


@pytest.mark.parametrize(("filler", "word"), [(" ", "needle"), (".", "needle"), ("的", "東京タワー")])
def test_no_word_is_lost_where_a_long_text_is_sliced(filler, word):
    for start in [*range(SLICE_CHARS - 8, SLICE_CHARS + 1), *range(SLICE_CHARS - 264, SLICE_CHARS - 254)]:
        assert finds(word, filler * start + word + filler * 500)


def test_slicing_makes_no_words_of_its_own():
    assert not finds("need", " " * (SLICE_CHARS - 4) + "needle")


def test_terms_never_change_and_differ_between_spaces():
    assert words.encode(1.5, words.terms("s", "A")) == b"00000000001.500000 b9eec16c9e"
    assert words.terms("s", "a").isdisjoint(words.terms("t", "a"))
