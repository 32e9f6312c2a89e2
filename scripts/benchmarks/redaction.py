"""Measures redaction in both directions, and its speed.

Usage: python scripts/benchmarks/redaction.py [CORPUS]... [--forms FILE] [--show]
A file of forms has one on each line: those with a secret, then `=====`, then those without. `⏎` is a line break, and
`<P>` and the other keys of `VALUES` stand for made-up values. The default forms are model-written and model-labelled,
and the rules have been fitted to them, so judge a change on new ones. Each corpus gives a seeded sample of files. They
hold hardly any real secret, so a changed line counts against the rules. --show prints the faults and those lines.
"""

import argparse
import base64
import random
import re
import string
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ridgeline.layers.redaction.redact import redact, redact_source

Redact = Callable[[str], str]

FORMS = Path(__file__).parents[2] / "tests/fixtures/secret_forms.txt"
FILES_PER_CORPUS, LARGEST_FILE, DRAWS = 150, 200_000, 10
ALPHANUMERIC, HEX = string.ascii_letters + string.digits, "0123456789abcdef"
WORDS = ["maple", "orange", "falcon", "winter", "harbor", "velvet", "tiger", "cobalt"]


def drawn(rng: random.Random, alphabet: str, length: int) -> str:
    """Random characters."""
    return "".join(rng.choices(alphabet, k=length))


def password(rng: random.Random) -> str:
    """A password, as a person or a generator makes one."""
    (one, two), number = rng.sample(WORDS, 2), rng.randrange(100, 999)
    chosen = [
        f"{one.title()}{number}!",
        f"{one}{number}",
        f"{one.title()}{two.title()}{number}",
        f"{one}-{two}-{number}",
    ]
    chosen += [f"{one}{drawn(rng, string.ascii_lowercase, 4)}{number}", f"{one.title()}#{number}{two}"]
    return rng.choice([*chosen, f"{one.title()}_{number}", drawn(rng, ALPHANUMERIC, 14), drawn(rng, ALPHANUMERIC, 20)])


def key(rng: random.Random) -> str:
    """A key without a known prefix."""
    kinds = [
        (ALPHANUMERIC, 24),
        (ALPHANUMERIC, 40),
        (HEX, 32),
        (ALPHANUMERIC + "-_", 43),
        (HEX + "ghjkmnpqrstvwxyz", 32),
    ]
    return drawn(rng, *rng.choice(kinds))


VALUES: dict[str, Callable[[random.Random], str]] = {
    "<P>": password,
    "<K>": key,
    "<H>": lambda rng: drawn(rng, HEX, 32),
    "<C>": lambda rng: drawn(rng, HEX, 40),
    "<S>": lambda rng: drawn(rng, HEX, 64),
    "<R>": lambda rng: drawn(rng, ALPHANUMERIC, 22),
    "<U>": lambda rng: str(uuid.UUID(int=rng.getrandbits(128))),
    "<B>": lambda rng: base64.b64encode(rng.randbytes(32)).decode(),
}


def faults(clean: Redact, forms: Path, draws: int) -> tuple[list[str], list[str]]:
    """What `clean` makes of each form that keeps half a secret or more, and of each harmless one that it changes."""
    rng, leaked, hidden = random.Random(1), [], []
    secret, _, harmless = forms.read_text("utf-8").partition("\n=====\n")
    for lines, is_secret in [(secret, True), (harmless, False)] * draws:
        for line in lines.splitlines():
            text, halves = line.replace("⏎", "\n"), []
            for slot in re.findall("|".join(VALUES), line):
                value = VALUES[slot](rng)
                text = text.replace(slot, value, 1)
                halves += [value[: len(value) // 2 + 2], value[len(value) // 2 - 2 :]]
            shown = clean(text)
            if is_secret and any(half in shown for half in halves):
                leaked.append(shown)
            elif not is_secret and shown != text:
                hidden.append(shown)
    return leaked, hidden


def sample(corpus: Path) -> list[str]:
    """The texts of a seeded sample of a corpus's files."""
    files = sorted(file for file in corpus.rglob("*") if ".git" not in file.parts)
    texts = []
    for file in random.Random(2).sample(files, min(FILES_PER_CORPUS, len(files))):
        with suppress(OSError, UnicodeDecodeError):
            if file.stat().st_size <= LARGEST_FILE:
                texts.append(file.read_text("utf-8"))
    return texts


def main() -> None:
    """Prints the figures."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="*", type=Path)
    parser.add_argument("--forms", type=Path, default=FORMS)
    parser.add_argument("--show", action="store_true")
    options = parser.parse_args()
    for name, clean in (("source", redact_source), ("stored", redact)):
        leaked, hidden = faults(clean, options.forms, DRAWS)
        print(f"{name}: {len(leaked) / DRAWS:.1f} forms leak and {len(hidden) / DRAWS:.1f} are wrongly hidden")
        if options.show:
            print(*map(repr, leaked + hidden), sep="\n")
    if texts := [text for corpus in options.corpora for text in sample(corpus)]:
        started = time.process_time()
        cleaned = list(map(redact_source, texts))
        speed = 1e9 * (time.process_time() - started) / sum(map(len, texts))
        pairs = list(zip("\n".join(texts).split("\n"), "\n".join(cleaned).split("\n"), strict=True))
        changed = [after for before, after in pairs if before != after]
        print(f"{len(changed):,} of {len(pairs):,} lines changed; {speed:.1f} ms a MB")
        for line in dict.fromkeys(changed if options.show else ()):
            print(line[max(line.find("REDACTED") - 80, 0) :][:120].strip())


if __name__ == "__main__":
    main()
