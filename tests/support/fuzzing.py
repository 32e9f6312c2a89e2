"""Seeded garbage for whatever reads JSON from another process."""

ODD_VALUES = [
    *(None, True, 0, -1, 2**70, 1.5, float("nan"), float("inf")),
    *("", " ", "\0", "\ud800", "a\nb", "../" * 3, "x" * 5000, "[", '"*(', "字"),
    *([], [""], ["\0"], ["\ud800"], [None], [[1]], ["x" * 4000], {}, {"a": {"b": []}}),
]
_PIECES = [b"\n", b"\0", b"\xff", b'"', b"\\", b"{", b"}", b"[", b"]", b",", b"null", b"1e999", b"\\ud800", b"9" * 5000]


def mangled(chance, data):
    """`data` with up to three bits flipped, pieces inserted, or runs cut or doubled."""
    for _ in range(chance.randint(1, 3)):
        at = chance.randrange(len(data))
        end = at + chance.randint(1, 8)
        flipped = bytes([data[at] ^ 1 << chance.randrange(8)]) + data[at + 1 : end]
        middle = chance.choice([flipped, chance.choice(_PIECES) + data[at:end], b"", data[at:end] * 2])
        data = data[:at] + middle + data[end:]
    return data
