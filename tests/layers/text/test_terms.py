import random

import pytest

from ridgeline.layers.text.terms import term_text, terms, word_parts, words


@pytest.mark.parametrize(
    ("word", "parts"),
    [
        ("parseHTTPHeader_v2", "parse HTTP Header v 2"),
        ("MAX_RETRY_COUNT", "MAX RETRY COUNT"),
        ("__init__", "init"),
        ("listURLs", "list URLs"),
        ("размерОчереди", "размер Очереди"),
    ],
)
def test_an_identifier_splits(word, parts):
    assert word_parts(word) == parts.split()


def test_an_identifier_keeps_its_whole_in_every_style():
    assert terms("max_retry_count") == terms("maxRetryCount") == terms("MAX_RETRY_COUNT")
    assert terms("max_retry_count")[1:] == terms("max retry count")


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("rotated", "Rotates"),
        ("cafe\u0301", "CAFE"),
        ("Nguyễn", "nguyen"),
        ("Straße", "STRASSE"),
        ("Łódź", "lodz"),
        ("ОЧЕРЕДЬ", "очередь"),
        ("ｆｕｌｌ", "full"),
        ("ﬁle", "file"),
    ],
)
def test_spellings_of_one_word_agree(one, other):
    assert terms(one) == terms(other) != []


def test_a_script_without_spaces_gives_characters_and_pairs():
    assert terms("db连接池") == ["db", "连", "连接", "接", "接池", "池"]
    assert terms("が") != terms("か")


def test_any_text_keeps_its_lines_and_gives_terms_that_the_index_does_not_split():
    chance = random.Random(1)
    for _ in range(300):
        text = "".join(chance.choices("aZ9_ \n\r\x0c\u2028\"*-'é\u0301连ก½İß🙂ǅ", k=40))
        assert term_text(text).count("\n") == text.count("\n")
        assert all(not character.isascii() or character.isalnum() for character in "".join(terms(text)))


def test_a_text_gives_the_terms_of_its_words():
    chance = random.Random(2)
    for _ in range(300):
        text = "".join(chance.choices("aAsZ9_ $=\n\x1c\xa0é\u0301\u0338连½ж\ud800", k=30))
        assert term_text(text) == "".join(map(term_text, words(text)))
