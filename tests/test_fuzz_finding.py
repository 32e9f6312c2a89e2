"""Seeded noise through what reads a query, coordinates and front matter. Bad input is never a fault of ours."""

import json
import random

from ridgeline.layers.parsing.markup import read_front_matter
from ridgeline.layers.perimeter.admitted import Admitted, Skipped
from ridgeline.layers.perimeter.release import release
from ridgeline.vaults.tiers import Tier
from support.trees import write

FILES = {"a.py": "class Cart:\n    def total(self):\n        return '连接'\n", "docs/b c.md": "# Cart\n\n## C# total\n"}
NOISE = [
    *" \t\n\r\0\x0c\x1b\x7f\x85\u2028\u202e\ufeff\ud800\udcff\u0301ßİ²٣–…🙂连",
    *"\"'`()[]{}<>*?!^$|&%~#:;,.-+=_/\\@",
    *["::", "->", "..", "../", "**", "[a-", "0", "2", "9" * 30, "9" * 5000, "x" * 300, "Cart", "total"],
]


def noise(chance, pieces, most=8):
    return "".join(chance.choice(chance.choice([pieces, NOISE])) for _ in range(chance.randint(1, most)))


def checked(service, channel, request):
    """The reply, if there is one. An error must blame the input, in one printable line."""
    outcome = service.call(channel, request)
    assert not {"\x1b", "\0", "\u202e"} & set(outcome.output + outcome.error), request
    assert not any(sign in outcome.error for sign in ("\n", "a fault in", "free space")), (request, outcome.error)
    assert bool(outcome.output) != bool(outcome.error), request
    return outcome.output and json.loads(outcome.output.encode())


def test_any_query_is_answered(service, tmp_path):
    chance, root = random.Random(0), str(write(tmp_path, FILES))
    pieces = ["NEAR(", " AND ", " NOT ", "body:", 'File "a.py", line ', "a.py:", " in ", "at Cart.total (", "```"]
    replies = [
        checked(service, "query", {"root": root, "text": noise(chance, pieces, 20), "sweep": False}) for _ in range(400)
    ]
    assert all(replies) and sum(bool(reply["pointers"]) for reply in replies) > 50


def test_any_name_or_glob_is_answered_or_refused(service, tmp_path):
    chance, root = random.Random(1), str(write(tmp_path, FILES))
    answered = 0
    for _ in range(100):
        name = noise(chance, ["Cart", ".total", "()"], 3)
        answered += bool(checked(service, "refs", {"root": root, "name": name, "literal": chance.random() < 0.3}))
        glob = noise(chance, ["*", "docs/", "{a,", "[!"])
        checked(service, "query", {"root": root, "text": "Cart", "paths": [glob], "sweep": False})
    assert answered > 50


def test_any_coordinates_give_real_lines_of_the_project_or_a_reason(service, tmp_path):
    chance, root = random.Random(2), str(write(tmp_path / "project", FILES))
    write(tmp_path, {"outside.txt": "hidden\n"})
    starts = [
        "",
        "a.py",
        "a.py:",
        "a.py:1",
        "a.py#",
        "docs/b c.md#",
        "../outside.txt",
        "project:",
        "#",
        "~",
        f"{root}/",
    ]
    passages = []
    for _ in range(150):
        written = chance.choice(starts) + noise(chance, [":", "-", "1", "3", "#L", "Cart", "a.py"], 3)
        reply = checked(service, "read", {"root": root, "cwd": f"{root}/docs", "targets": [written]})
        passages += reply["passages"] if reply else []
        checked(service, "fold", {"root": root, "path": written, "focus": written, "tokens": 30})
        checked(service, "status", {"root": root, "action": "explain", "path": written})
    assert len(passages) > 5
    for passage in passages:
        lines = list(enumerate(FILES[passage["path"]].splitlines(), 1))[passage["start"] - 1 : passage["end"]]
        assert lines and passage["text"] == "\n".join(f"{number} {line}" for number, line in lines)


def test_no_noise_in_front_matter_crashes_it_or_lifts_a_guard():
    chance = random.Random(3)
    pieces = ["---\n", "+++\n", "...\n", "\n", "tier: ", "trust = ", "public", "ground", "title: ", "- ", "  ", "<!--"]
    note = Admitted("note.md", None, 0, "", 0)
    for _ in range(1000):
        text = noise(chance, pieces, 30)
        assert 0 <= read_front_matter(text).end <= text.count("\n") + 1
        before = "".join(f"{key}: {noise(chance, pieces[4:]).replace(chr(10), ' ')}\n" for key in ("title", "tier"))
        guarded = f"---\n{before}tier: do_not_extract\n{text}".encode("utf-8", "replace")
        assert isinstance(release(note, guarded, Tier.SEMI_PRIVATE), Skipped), guarded
        assert read_front_matter(f"---\n{before}trust: dream\n{text}").fields["trust"] == "dream", (before, text)
