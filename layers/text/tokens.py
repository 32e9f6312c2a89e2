"""Counts o200k_base tokens without a network. For models other than OpenAI's, a count is an estimate."""

import binascii
import functools
import gzip
import re
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import tiktoken

VOCABULARY = Path(__file__).with_name("o200k_base.tiktoken.gz")

_BEFORE = r"[^\r\n\p{L}\p{N}]?"
_UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
_LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
_PIECE = "|".join(
    [
        f"{_BEFORE}{_UPPER}*{_LOWER}+{_CONTRACTION}",
        f"{_BEFORE}{_UPPER}+{_LOWER}*{_CONTRACTION}",
        r"\p{N}{1,3}",
        r" ?[^\s\p{L}\p{N}]+[\r\n/]*",
        r"\s*[\r\n]+",
        r"\s+(?!\S)",
        r"\s+",
    ]
)

# tiktoken's pattern matcher overflows on a very long run of one kind of character, so long text goes in slices.
_SLICE = 50_000
# No token spans the end of a word and a following space or line end, so a cut there leaves the count exact.
_UP_TO_LAST_WORD = re.compile(r".*[A-Za-z0-9](?=[ \n])", re.DOTALL)


def count_tokens(text: str) -> int:
    """The number of tokens in `text`. Markers such as `<|endoftext|>` count as the ordinary text that they are."""
    total = start = 0
    while start < len(text):
        end = start + _SLICE
        if end < len(text) and (words := _UP_TO_LAST_WORD.match(text, start, end)):
            end = words.end()
        total += len(_encoding().encode_ordinary(text[start:end]))
        start = end
    return total


@functools.cache
def _encoding() -> "tiktoken.Encoding":
    """Built on first use: it takes half a second and 80 MB, which most commands never need."""
    import tiktoken

    rows = map(bytes.split, gzip.decompress(VOCABULARY.read_bytes()).splitlines())
    ranks = {binascii.a2b_base64(token): int(rank) for token, rank in rows}
    encoding = tiktoken.Encoding("o200k_base", pat_str=_PIECE, mergeable_ranks=ranks, special_tokens={})
    ranks.clear()  # counting uses the native copy, and this one is 28 MB
    return encoding
