import random
import re
import subprocess

import pytest

from ridgeline.layers.text.decoding import decode, split_lines

TEXT = "# déjà vu 🙂\ndef total(): ...\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_marked_encodings_and_line_endings_give_the_same_text(encoding, ending):
    assert decode(("\ufeff" + TEXT.replace("\n", ending)).encode(encoding)) == TEXT


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("# Vérifie que la commande a déjà été payée\n", "latin-1"),
        ("# Autor: José Núñez\nimport os\n", "latin-1"),
        ("Le reçu est déjà payé\n", "cp1252"),
        ("// Oblicz opłatę za przesyłkę, jeśli zamówienie jest duże\n", "cp1250"),
        ("// Siparişin kargo ücretini ağırlığa göre hesaplar\n", "cp1254"),
        ("# Υπολογίζει το σύνολο της παραγγελίας\n", "cp1253"),
        ("# คำนวณยอดรวมของคำสั่งซื้อ\n", "cp874"),
        ("# 注文の合計①を求める\n", "cp932"),
        ("# The “late fee” is 5 € a day, and it’s capped\n", "cp1252"),
        ("# 合計を求める\n", "shift_jis"),
        ("# 计算订单的总价，并返回结果\ndef total(): ...\n", "gbk"),
        ("# 주문의 합계를 계산합니다\ndef total(): ...\n", "euc-kr"),
        ("# Считает общую сумму заказа\ndef total(): ...\n", "cp1251"),
    ],
)
def test_legacy_encodings_keep_their_letters(text, encoding):
    assert decode(text.encode(encoding)) == text


@pytest.mark.parametrize(
    "text",
    [
        "",
        TEXT,
        "MZ is a town\n",
        "ID3 tags\n",
        "# \ufffd\n",
        "x = a+AGE-b +ZeVnLIqe-\n",
        "a ~{<:Ky2;S{#,NpJ)l6HK!#~} b",
    ],
)
def test_utf8_without_a_mark_is_unchanged(text):
    assert decode(text.encode()) == text


@pytest.mark.parametrize("text", ["\x1b[1m1. a\n" * 10, 'bell = "\a"\n', "b\bbo\bold\n", "the end\n\x1a"])
def test_terminal_controls_do_not_make_text_binary(text):
    assert decode(text.encode()) == text


def test_a_late_first_accent_in_a_large_file_is_kept():
    text = "total = 1\n" * 150_000 + "# déjà vu\n"
    assert decode(text.encode()) == text


def test_one_stray_byte_leaves_the_rest_utf8():
    assert decode("очередь caf".encode() + b"\xe9\n") == "очередь caf\ufffd\n"


def test_too_few_letters_to_tell_the_encoding_cost_only_those_letters():
    text = decode("# déjà vu\ndef total(): ...\n".encode("latin-1"))
    assert re.fullmatch(r"# d.j. vu\ndef total\(\): \.\.\.\n", text)


@pytest.mark.parametrize(
    "data", [b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", b"\x7fELF\x02\x01\x01" + bytes(9), bytes(range(256))]
)
def test_binary_is_none(data):
    assert decode(data) is None


def test_a_stray_nul_does_not_reach_the_text():
    assert decode(b"a\0b") == "a b"
    assert decode(b"a" * 9000 + b"\0b") == "a" * 9000 + " b"


@pytest.mark.parametrize(
    ("text", "lines"),
    [("", []), ("\n", [""]), ("a", ["a"]), ("a\n\n", ["a", ""]), ("a\x0cb\u2028c\n", ["a\x0cb\u2028c"])],
)
def test_split_lines(text, lines):
    assert split_lines(text) == lines


def test_lines_count_as_grep_counts_them():
    pieces = [b"\n", b"\r", b"\r\n", b"\x0c", b"\x85", b"\xe2\x80\xa8", b"\xef\xbb\xbf", b"\xe9", b"\x82\xa0", b"hit"]
    data = b"".join(random.Random(1).choices(pieces, k=3000))
    grep = subprocess.run(["grep", "-an", "hit"], input=data, capture_output=True, check=True)
    text = decode(data)
    found = [number for number, line in enumerate(split_lines(text), 1) if "hit" in line]
    assert found == [int(row.partition(b":")[0]) for row in grep.stdout.split(b"\n")[:-1]]
    assert not {"\r", "\ufeff"} & set(text)
