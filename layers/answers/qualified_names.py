"""The ways in which languages and their tools write a qualified name."""

import re

_NAMESPACE = re.compile(r"\A\\?(?:\w+\\)+")
_SEPARATOR = re.compile(r"::|->|(?<=\w)#")
_DOTTED = re.compile(r"(?:[\w$]+\.)*+[\w$]+[?!]?")


def dotted(written: str) -> str:
    """`Shop::Cart#total`, `cart->total()` and `Shop\\Cart::total` with dots. A PHP namespace is in no symbol's name."""
    return _SEPARATOR.sub(".", _NAMESPACE.sub("", written.strip().removesuffix("()")))


def is_name(written: str) -> bool:
    return bool(_DOTTED.fullmatch(dotted(written)))
