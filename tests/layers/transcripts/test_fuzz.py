"""Damaged transcripts, seeded. FUZZ_ROUNDS=2500 makes a long run of it."""

import json
import os
import random
from datetime import UTC

import pytest

from ridgeline.layers.report.count_transcripts import Tally
from ridgeline.layers.transcripts.sources import find_transcripts
from support.recorded import RECORDED_CLIENTS, recorded_transcripts
from support.transcripts import CLIENTS, Claude, Codex, half_done_change, latest

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 40))
ODD = [None, True, -1, 1.5, 10**30, float("nan"), "", " ", "\0", "/\0", "\ud800", "/\ud800", "{", "/" + "x" * 5000]
ODD += [[], {}, [[]], [None], [{}], {"type": []}, "0001-01-01T00:00:00+14:00", "9999-12-31T23:59:59-14:00"]


def busy(log):
    half_done_change(log).interrupt().take_back("Drop it.").user("Go on with the cap.")
    if isinstance(log, Claude):
        log.tool("TaskCreate", {"subject": "Cap"}, "Task #1").tool("TaskUpdate", {"taskId": "1", "status": "pending"})
        log.record("attachment", attachment={"type": "queued_command", "prompt": "More.", "origin": {"kind": "human"}})
    if isinstance(log, Codex):
        ran = {"type": "CommandExecution", "id": "e", "command": ["cat", "a"], "cwd": "/", "aggregated_output": "x"}
        log.spend(1, 2, 3, "r1").record("event_msg", type="item_completed", item=ran)
    return log


def transcript_of(client, user, app):
    """A real client's own, by its name; or one that is built to hold the rarer records."""
    return recorded_transcripts(client, user, app)[0] if client in RECORDED_CLIENTS else busy(client(user, app)).path


def slots(value):
    """Every place in a record, as its container and key."""
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from slots(value[key])


def with_odd_values(data, chance):
    records = [json.loads(line) for line in data.splitlines()]
    places = list(slots(records))
    values = [json.dumps(container[key]) for container, key in places]
    for container, key in chance.sample(places, 25):
        container[key] = json.loads(json.dumps(chance.choice(ODD)) if chance.random() < 0.7 else chance.choice(values))
    return "\n".join(map(json.dumps, records)).encode()


def with_odd_bytes(data, chance):
    damaged = bytearray(data)
    for _ in range(10):
        at = chance.randrange(len(damaged))
        damaged[at : at + chance.randrange(3)] = chance.choice([chance.randbytes(2), b"\n", b"[" * 2000, b"9" * 5000])
    return bytes(damaged)


def added_up(user, app):
    tally = Tally(app, UTC)
    tally.add_all(find_transcripts(app, user, {}), "")
    return [(day, each.uncached, each.cached, each.written) for day, each in tally.tokens_by("day").items()]


@pytest.mark.parametrize("damage", [with_odd_values, with_odd_bytes])
@pytest.mark.parametrize("client", [*RECORDED_CLIENTS, *CLIENTS])
def test_damage_never_raises_and_leaves_usable_values(client, damage, user, app):
    path, chance, understood = transcript_of(client, user, app), random.Random(8), 0
    sound = path.read_bytes()
    for _ in range(ROUNDS):
        path.write_bytes(damage(sound, chance))
        assert all(min(counts) >= 0 and len(day) == 10 for day, *counts in added_up(user, app))
        if found := latest(app, user):
            understood += 1
            texts = [
                found.first_request,
                found.last_words,
                *found.follow_ups,
                *found.todos,
                *(edit.path for edit in found.edits),
                *(place.path for place in found.places),
            ]
            assert "".join(texts + [each.text + each.output for each in found.commands]).encode()
            assert all(each.exit_code is None or type(each.exit_code) is int for each in found.commands)
    assert understood > ROUNDS / 2


@pytest.mark.parametrize("client", RECORDED_CLIENTS)
def test_a_file_cut_anywhere_reads_as_its_whole_lines_do(client, user, app):
    path = transcript_of(client, user, app)
    sound = path.read_bytes()

    def seen(data):
        path.write_bytes(data)
        found = latest(app, user)
        return added_up(user, app), found and (found.first_request, found.follow_ups, found.todos, found.last_words)

    for cut in random.Random(4).sample([at for at, byte in enumerate(sound) if byte != ord("\n")], 30):
        assert seen(sound[:cut]) == seen(sound[:cut].rpartition(b"\n")[0])
