"""The safety rule of `scripts/check_agents.py`. No agent is run here."""

import importlib
from pathlib import Path

import pytest


@pytest.fixture
def load(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "scripts")
    return lambda name: importlib.import_module(f"agent_check.{name}")


def test_nothing_is_started_outside_a_namespace_of_its_own(load, tmp_path):
    scratch = object.__new__(load("scratch").Scratch)
    command, refusal = ["touch", str(tmp_path / "started")], load("isolation").NotIsolatedError
    with pytest.raises(refusal):
        scratch.execute(command, tmp_path, {})
    with pytest.raises(refusal):
        load("terminal").run_in_terminal(command, tmp_path, {}, [], None, 1)
    assert not (tmp_path / "started").exists()


def test_every_scenario_loads_and_names_known_clients(load):
    scenarios = load("scenario").all_scenarios()
    assert load("recording").RECORDED_SCENARIO in scenarios
    assert {name for each in scenarios.values() for name in each.clients} == set(load("clients").CLIENTS)
