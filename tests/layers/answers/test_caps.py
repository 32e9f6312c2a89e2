"""Three pointers, thirty lines and the budget of bytes hold for any files and any query."""

import itertools
import json
import random
import re

import pytest

from support.cli import ridgeline
from support.trees import write

WORDS = ["token", "rotate", "session", "数据库", "连接超时", "очередь", "Nguyễn", "queue"]
NOISE = ['"', "\\", "\t", "\x1b[31m", "👩\u200d💻", "\x7f", "é", " ", "\u2028"]


def phrase(chance, count):
    return " ".join(chance.choices(WORDS + NOISE, k=count))


def awkward_files(chance):
    files = {}
    for number in range(14):
        folders = [chance.choice(["src", "连接" * 30, "d" * 200, 'a "b"\x1b']) for _ in range(chance.randrange(5))]
        blocks = []
        for _ in range(chance.randint(1, 4)):
            name = "_".join(chance.choices(WORDS, k=chance.choice([1, 2, 60])))
            lines = [phrase(chance, chance.choice([2, 9, 9, 300])) for _ in range(chance.choice([1, 8, 70]))]
            body = "".join(f"    # {line}\n" for line in lines)
            code = f"def {name}():\n{body}    return {chance.choice(WORDS)}()\n"
            blocks.append([code, f"# {name}\n\n" + "\n".join(lines), "\n".join(lines)][number % 3])
        files["/".join([*folders, f"f{number}.{['py', 'md', 'txt'][number % 3]}"])] = "\n\n".join(blocks) + "\n"
    return files


def check(pointers, files):
    assert len(pointers) <= 3
    for pointer in pointers:
        assert 1 <= pointer["start"] <= pointer["end"] <= files[pointer["path"]].count("\n")
        assert pointer["end"] - pointer["start"] < 30
        numbers = [int(line.split()[0]) for line in pointer["excerpt"].split("\n") if line[:1].isdigit()]
        assert all(pointer["start"] <= number <= pointer["end"] for number in numbers)
    for one, other in itertools.combinations(pointers, 2):
        assert one["path"] != other["path"] or one["end"] < other["start"] or other["end"] < one["start"]


@pytest.mark.parametrize("seed", range(3))
def test_the_caps_hold_in_both_forms(service, tmp_path, seed):
    chance = random.Random(seed)
    files = awkward_files(chance)
    root = str(write(tmp_path, files))
    pointed = 0
    for _ in range(40):
        budget = chance.choice([256, 257, chance.randrange(256, 2048), 2048, 9999])
        asked = {"root": root, "text": phrase(chance, chance.choice([1, 3, 200])), "budget": budget, "sweep": False}
        asked["round"] = chance.choice([1, 1, 2])
        text, as_json = (service.call("query", {**asked, "format": form}) for form in ("text", "json"))
        for outcome in (text, as_json):
            assert outcome.output and not outcome.error
            assert len(outcome.output.encode()) + 1 <= min(budget, 2048)
            assert not {"\x1b", "\x7f", "\u2028"} & set(outcome.output)
        assert sum(line.startswith("[") for line in text.output.split("\n")) <= 3
        reply = json.loads(as_json.output)
        check(reply["pointers"], files)
        assert reply["pointers"] or reply["notes"]
        pointed += len(reply["pointers"])
    assert pointed > 20
    for word, form in itertools.product(WORDS[:4], ("text", "json")):
        outcome = service.call("refs", {"root": root, "name": word, "format": form})
        without_counts = re.sub(r'left out \(.*\);|"omitted_by_file":{.*?}', "", outcome.output)
        assert 0 < len(without_counts.encode()) < 2048  # the names of the files come on top, if they must


def test_the_caps_hold_in_a_batch_with_its_id_and_time(tmp_path):
    chance = random.Random(9)
    files = awkward_files(chance)
    lines = [json.dumps({"id": "连" * chance.randrange(32), "query": phrase(chance, 3)}) for _ in range(30)]
    for budget in (256, 2048):
        options = "--root", write(tmp_path, files), "--budget", budget
        done = ridgeline("query", "--batch", *options, stdin="\n".join([*lines, json.dumps({"id": "x" * 98})]))
        replies = done.stdout.split("\n")[:-1]
        assert len(replies) == 31
        for reply in replies:
            assert len(reply.encode()) < budget
            check(json.loads(reply)["pointers"], files)
