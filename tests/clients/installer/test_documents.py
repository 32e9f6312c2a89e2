"""Random documents in random layouts, with the data as the oracle."""

import json
import random
import re

from ridgeline.clients.installer.documents import JsonText

WORDS = ["a", "b // c", "/* d */", 'e"}', "é\\", ",]", ""]


def value(rng, depth):
    kind = rng.randrange(4 if depth else 2)
    if kind < 2:
        return rng.choice([*WORDS, 1, 2.5, True])
    items = {word: value(rng, depth - 1) for word in rng.sample(WORDS, rng.randrange(4))}
    return items if kind == 2 else list(items.values())


def typed(rng, data):
    def gap():
        return rng.choice(["", "", " ", "\n", "\n  ", "\r\n\t", ' // "note", ]\n', "/* note, } */"])

    if not isinstance(data, dict | list):
        return json.dumps(data)
    if isinstance(data, dict):
        items, brackets = [f"{json.dumps(key)}{gap()}:{gap()}{typed(rng, each)}" for key, each in data.items()], "{}"
    else:
        items, brackets = [typed(rng, each) for each in data], "[]"
    body = ",".join(gap() + item + gap() for item in items) + rng.choice(["", ","]) * bool(items)
    return brackets[0] + body + gap() + brackets[1]


def containers(data, keys=()):
    if isinstance(data, dict | list):
        yield keys, data
        for key in data if isinstance(data, dict) else range(len(data)):
            yield from containers(data[key], (*keys, key))


def test_an_added_value_arrives_and_goes_again_and_no_comment_is_lost():
    rng = random.Random(3)
    for _ in range(600):
        data = {"top": value(rng, 3), "other": value(rng, 1)}
        text = typed(rng, data)
        document = JsonText(text)
        assert document.data == data
        keys, container = rng.choice(list(containers(data)))
        keys = (*keys, "new" if isinstance(container, dict) else len(container))
        document.put(keys, {"x": [1]})
        assert JsonText(document.text).get(keys) == {"x": [1]}
        document.remove(keys)
        assert JsonText(document.text).data == data
        assert re.sub(r"\s", "", document.text) == re.sub(r"\s", "", text)


def test_any_value_can_be_removed():
    rng = random.Random(4)
    for _ in range(600):
        data = {"top": value(rng, 3)}
        document = JsonText(typed(rng, data))
        keys, container = rng.choice([each for each in containers(data) if each[1]])
        key = rng.choice(list(container) if isinstance(container, dict) else range(len(container)))
        document.remove((*keys, key))
        del container[key]
        assert JsonText(document.text).data == data


def test_new_lines_take_the_files_indentation():
    for indent in (2, 4, "\t"):
        document = JsonText(json.dumps({"a": {}, "b": [1]}, indent=indent))
        for keys in (("a", "x", "y"), ("b", 1), ("c", 0)):
            document.put(keys, {"z": [1]})
        assert document.text == json.dumps(document.data, indent=indent)
