import pytest

from ridgeline.guards import canary, isolation, preflight, tool_calls, verdict
from ridgeline.guards.edit import refused_code
from ridgeline.layers.perimeter import release
from ridgeline.layers.perimeter.admission import Perimeter
from ridgeline.layers.receipts import verdicts
from ridgeline.layers.redaction import redact
from ridgeline.layers.seals import manifest
from ridgeline.vaults.journal import chain

# Each cuts the real code under a gate, not the function that the canary calls.
CUTS = {
    "G1": (preflight, "configuration_breaches", lambda _: []),
    "G2": (isolation.ProtectedFiles, "_digest", lambda *_: "same"),
    "G3": (chain, "faults", lambda *_: []),
    "G4": (preflight, "below_floor", lambda *_: ""),
    "G5": (tool_calls, "submit_plan", lambda *_: ""),
    "G6": (tool_calls, "_starts_agent", lambda *_: False),
    "edit": (refused_code, "_PYTHON_CALLS", set()),
    "verdict": (verdict, "fenced_blocks", lambda _: []),
    "seal": (manifest, "read_accepted", lambda *_: None),
    "tiers": (Perimeter, "_refuse_folder", lambda *_: None),
    "redaction": (redact, "secret_spans", lambda *_, **__: []),
    "injection": (release, "injections_in_file", lambda *_, **__: []),
    "admission": (verdicts, "_verdict", lambda *_: "verified"),
}


def test_every_gate_fires_and_nothing_is_left_behind(scratch_home):
    found = canary.run_canary()
    assert (found.silent, found.exit_code(), list(scratch_home.iterdir())) == ([], 0, [])


def test_every_gate_has_a_scene_and_a_cut():
    assert set(canary.GATES) == {name for name, pairs in canary.SCENES.items() if pairs} == set(CUTS)


@pytest.mark.parametrize("gate", CUTS)
def test_a_disabled_gate_is_named(gate, monkeypatch):
    monkeypatch.setattr(*CUTS[gate])
    if gate == "tiers":  # the rule is applied to the folder, then to the file
        monkeypatch.setattr(Perimeter, "_refuse_file", lambda *_: None)
    found = canary.run_canary()
    built_on_it = {"redaction": ["edit"]}.get(gate, [])
    assert (sorted(found.silent), found.exit_code()) == (sorted([gate, *built_on_it]), 1)
    assert "lets through" in found.as_text()


def test_a_gate_that_always_fires_or_crashes_or_has_no_scene_is_named(monkeypatch):
    monkeypatch.setattr(verdict, "verdict_problem", lambda _: "no")
    monkeypatch.setattr(verdicts, "admit", None)
    monkeypatch.setitem(canary.SCENES, "G2", {})
    assert canary.run_canary().silent == ["G2", "verdict", "admission"]
