"""JSON for the hook, by the standard library's own C code. Importing `json` loads `re`, which doubles a bare start.

That code is not a public interface, so whatever it does not take, bad input included, goes to `json` after all.
"""

import _json

_SPACE = " \t\r\n"


class _Options:
    strict = True
    object_hook = object_pairs_hook = None
    parse_float = parse_constant = float
    parse_int = int


def loads(text: str):  # noqa: ANN201  (`typing.Any` is slow to import)
    try:
        text = text.strip(_SPACE)
        value, end = _json.make_scanner(_Options)(text, 0)  # type: ignore
        if end == len(text):
            return value
    except Exception:
        pass
    import json

    return json.loads(text)


def dumps(value: object) -> str:
    """Compact, and all in ASCII."""
    try:
        encoder = _json.make_encoder({}, None, _json.encode_basestring_ascii, None, ":", ",", False, False, True)  # type: ignore
        return "".join(encoder(value, 0))
    except Exception:
        import json

        return json.dumps(value, separators=(",", ":"))
