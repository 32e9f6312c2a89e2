"""The Python API, beyond what the other tests do through it."""

import inspect
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import get_args

import pytest
from pydantic import BaseModel

from ridgeline.clients.api import Ridgeline, RidgelineError
from support.trees import repository

MANUAL = (Path(__file__).parents[2] / "docs" / "reference.md").read_text(encoding="utf-8")


def test_the_manuals_example_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(repository(tmp_path, {"safe.py": "def redact_secrets(text):\n    return ''\n"}))
    exec(re.search(r"```python\n(.*?)```", MANUAL, re.DOTALL)[1], {})
    assert capsys.readouterr().out == "safe.py 1 2 redact_secrets\n"


def test_the_manual_names_every_method():
    methods = [name for name, _ in inspect.getmembers(Ridgeline, inspect.isfunction) if not name.startswith("_")]
    assert methods and [name for name in methods if f"`{name}(" not in MANUAL] == []


def test_the_root_is_the_top_level_unless_one_is_named(tmp_path, monkeypatch):
    monkeypatch.chdir(repository(tmp_path, {"src/a.py": ""}) / "src")
    assert (Ridgeline().root, Ridgeline(".").root) == (tmp_path, tmp_path / "src")
    with pytest.raises(RidgelineError, match="not a folder"):
        Ridgeline("a.py")


def test_threads_may_share_a_project(open_project):
    project = open_project({f"m{at}.py": f"def drain_{at}(): ...\n" for at in range(8)})
    project.status()
    names = [f"drain_{at}" for at in range(8)]
    with ThreadPoolExecutor(4) as pool:
        assert [answer.pointers[0].symbol for answer in pool.map(project.query, names)] == names


def test_handoffs_and_guards_follow_the_same_rules_as_the_commands(open_project):
    project = open_project({"retry.py": "def cap():\n    return 3\n"})
    claim = {"text": "Retries are capped", "for": ["symbol:retry.py#cap"]}
    written = project.write_handoff({"constraints": ["Keep the API"], "nextActions": ["Test it"], "claims": [claim]})
    assert [each.verdict for each in written.claims] == ["cited"] and "Test it" in project.resume_handoff().text
    (project.root / "retry.py").write_text("def other():\n    return 3\n")
    assert project.check_handoff().exit_code() == 1
    assert [each.id for each in project.guard("G1").guards] == ["G1"]
    assert project.check_edit("retry.py", "def other(:\n").result == "fail"
    assert project.check_plan("".join(f"{number}. Step\n" for number in range(1, 12))).result == "fail"
    assert project.check_verdict("All done.\nSTATUS: VERIFIED").result == "pass"


def test_a_field_that_json_leaves_out_when_empty_has_a_default():
    def models_in(annotation):
        if inspect.isclass(annotation) and issubclass(annotation, BaseModel):
            yield annotation
            for field in annotation.model_fields.values():
                yield from models_in(field.annotation)
        for inner in get_args(annotation):
            yield from models_in(inner)

    methods = inspect.getmembers(Ridgeline, inspect.isfunction)
    models = {model for _, method in methods for model in models_in(method.__annotations__.get("return"))}
    fields = [(model.__name__, *item) for model in models for item in model.model_fields.items()]
    assert len(fields) > 100
    assert not [each[:2] for each in fields if each[2].is_required() and type(None) in get_args(each[2].annotation)]


def test_the_text_of_status_names_skipped_files_when_asked_to(open_project):
    project = open_project({"a.py": "x = 1\n", "logo.png": b"\x89PNG"})
    assert "logo.png" in project.status(skipped=True).as_text()
    assert "logo.png" not in project.status().as_text()
