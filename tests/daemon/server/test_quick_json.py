import json
import random

import pytest

from ridgeline.daemon.server import quick_json
from support.fuzzing import ODD_VALUES, mangled


def outcome(parse, text):
    try:
        return repr(parse(text))
    except ValueError:
        return "refused"


def test_it_writes_and_reads_as_json_does():
    chance = random.Random(3)
    for value in ODD_VALUES:
        text = quick_json.dumps({"a": (value, -1e-7)})
        assert text == json.dumps({"a": (value, -1e-7)}, separators=(",", ":"))
        for each in (f" {text}\n", *(mangled(chance, text.encode()).decode(errors="replace") for _ in range(50))):
            assert outcome(quick_json.loads, each) == outcome(json.loads, each)
    with pytest.raises(TypeError, match="not JSON serializable"):
        quick_json.dumps({1})
