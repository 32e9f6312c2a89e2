import gzip
import hashlib

from ridgeline.layers.text.tokens import VOCABULARY, count_tokens


def test_the_vocabulary_is_the_published_one():
    digest = hashlib.sha256(gzip.decompress(VOCABULARY.read_bytes())).hexdigest()
    assert digest == "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d"


def test_known_counts():
    assert count_tokens("") == 0
    assert count_tokens("hello world") == 2


def test_a_special_token_counts_as_ordinary_text():
    assert count_tokens("<|endoftext|>") == 7


def test_slicing_a_long_text_keeps_the_count_exact():
    assert count_tokens("hello" + " world" * 30_000) == 30_001


def test_a_million_spaces_are_counted():
    assert 1_000_000 // 128 <= count_tokens(" " * 1_000_000) < 10_000
