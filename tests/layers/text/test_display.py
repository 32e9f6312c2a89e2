import random
import unicodedata

import pytest

from ridgeline.layers.text.display import one_line, printable


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("\x1b[31mred\x1b]0;title\x07", r"\x1b[31mred\x1b]0;title\x07"),
        ("safe\rforged", r"safe\rforged"),
        ("\x00\x08\x7f\x9b", r"\x00\x08\x7f\x9b"),
        ("a\u202eb\u2066c\u200f", r"a\u202eb\u2066c\u200f"),
        ("a\u2028b\u2029", r"a\u2028b\u2029"),
        ("caf\udce9", r"caf\udce9"),
        ("a\u200bb\ufeff\U000e0041", r"a\u200bb\ufeff\U000e0041"),
        ("ad\u200dmin", r"ad\u200dmin"),
        ("é\u200c\u200d\u200c", r"é\u200c\u200d\u200c"),
        ("😀\ufe01\ufe02", r"😀\ufe01\ufe02"),
    ],
)
def test_what_steers_or_hides_is_spelled_out(text, shown):
    assert printable(text) == shown


@pytest.mark.parametrize(
    "text", ["", "a\tb\nc\\d", "日本語 é שלום", "👩\u200d💻 ❤\ufe0f\u200d🔥 1\ufe0f\u20e3", "می\u200cخواهم", "क्\u200dष"]
)
def test_ordinary_text_is_unchanged(text):
    assert printable(text) == text


def test_a_name_cannot_start_a_second_line():
    assert one_line("a\nb\tc\x1b\x85") == r"a\nb\tc\x1b\x85"


def test_any_text_becomes_one_encodable_line_and_stays_so():
    rng = random.Random(1)
    alphabet = [chr(code) for code in (*range(0x100), *range(0x2000, 0x2070), 0xD800, 0xDFFF, 0xFE0F)]
    for _ in range(500):
        shown = one_line("".join(rng.choices(alphabet, k=20)))
        assert not {unicodedata.category(character) for character in shown} & {"Cc", "Cs", "Zl", "Zp"}
        assert one_line(shown) == shown
