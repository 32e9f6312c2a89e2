import json
import sys
from datetime import date, timedelta

import pytest

from ridgeline.guards import canary
from ridgeline.layers.indexing.workers import Workers
from ridgeline.layers.report.figures import Tokens
from ridgeline.layers.report.sections import MOST_PERIODS, brief, periods
from support.reports import overclaim
from support.transcripts import Claude, Codex, Gemini
from support.trees import repository, write

CODE = "".join(f"def step_{n}(state):\n" + "    state.advance(1)\n" * 30 for n in range(8))
TIERS = '[tiers]\npublic = ["open/**"]\nprivate_sensitive = ["hr/**"]\n'


@pytest.fixture
def root(tmp_path):
    files = {
        "ridgeline.toml": TIERS,
        ".gitignore": "build/\n",
        "engine.py": CODE,
        "open/api.py": CODE,
        "plain.txt": "x",
    }
    hidden = {"hr/salaries.py": CODE, "diary.md": "---\ntier: private\n---\n", ".env": "A=1", "build/out.py": CODE}
    return repository(tmp_path / "skunkworks", files | hidden)


@pytest.fixture
def ask(service, root):
    def ask_(channel, **fields):
        outcome = service.call(channel, {"root": str(root), **fields})
        assert not outcome.error
        return outcome.output if "format" in fields else json.loads(outcome.output)

    return ask_


@pytest.fixture
def report(ask, scratch_home):
    return lambda **fields: ask("status", action="report", user_home=str(scratch_home), **fields)


def test_the_tax_of_this_project_alone(report, scratch_home, root, tmp_path):
    Claude(scratch_home, root).spend(100, 900, 10)
    Codex(scratch_home, root / "open", at="2026-12-03T23:30:00Z").spend(300, 700, 30).add("junk")
    Gemini(scratch_home, tmp_path / "other").spend(5000, 5000, 5000)
    found = report(zone="Europe/Paris")
    assert found["totals"] == {
        "responses": 2,
        "read": 2000,
        "cached": 1600,
        "uncached": 400,
        "written": 40,
        "tax": 50,
        "uncached_tax": 10,
    }
    assert {day: each["tax"] for day, each in found["days"].items()} == {"2026-12-01": 100, "2026-12-04": 33.33}
    assert (list(found["clients"]), found["transcripts"]) == (["claude", "codex"], 2)
    assert list(report(zone="../nowhere", utc_offset=-3600, since="2026-12-02")["days"]) == ["2026-12-03"]
    text = report(format="text")
    assert "read 2k tokens and wrote 40 in 2 responses: a tax of 50:1" in text
    assert text.endswith("half written, damaged or too long: 1 record")


def test_reads_are_set_against_their_ridges(report, ask, scratch_home, root, tmp_path):
    (tmp_path / "link").symlink_to(root)
    Claude(scratch_home, root).read("engine.py", CODE).read("engine.py", "def").read("plain.txt", "one two")
    Codex(scratch_home, tmp_path / "link/open").read("../engine.py", CODE).read("../renamed.py", "one two three")
    reading, folded = report()["reading"], ask("fold", path="engine.py")
    assert [(each["path"], each.get("ridge")) for each in reading["largest"]] == [
        ("engine.py", folded["tokens"]),
        ("renamed.py", None),
        ("plain.txt", None),
    ]
    (engine,) = reading["repeated"]
    assert (engine["reads"], engine["conversations"], engine["as_ridges"]) == (3, 2, 2 * folded["tokens"] + 1)
    assert engine["tokens"] == pytest.approx(2 * folded["source_tokens"], rel=0.1)


def test_tiers_and_public_hold(report, ask, scratch_home, root, service):
    secret = ["hr/salaries.py", "hr/gone.py", "diary.md", "deleted-diary.md", ".env", "build/out.py", "../elsewhere.py"]
    (root / "alias.py").symlink_to("hr/salaries.py")
    log = Claude(scratch_home, root).user("The prompt is nobody's business.")
    for path in [*secret, "alias.py", "engine.py", "open/api.py"] * 2:
        log.read(path, CODE)
    ask("guard", action="seal", verb="add", paths=["hr/salaries.py"], terminal=True)
    (root / "hr/salaries.py").unlink()
    overclaim(service, root, "alice")
    ordinary, public = report(format="json"), report(format="json", public=True)
    for word in ("salaries", "gone", "diary", ".env", "out.py", "elsewhere", "alias", "business", "advance"):
        assert word not in ordinary + public
    for word in ("engine.py", "skunkworks", "alice"):
        assert word in ordinary and word not in public
    assert "open/api.py" in public and "ridgeline guard G3" in ordinary
    assert [json.loads(each)["reading"]["unnamed"] for each in (ordinary, public)] == [7, 8]


def test_a_public_file_is_listed_behind_any_number_of_larger_ones(report, scratch_home, root):
    log = Claude(scratch_home, root).read("open/api.py", "def")
    for number in range(400):
        log.read(f"closed/{number}.py", "one two three")
    reading = report(public=True)["reading"]
    assert ([each["path"] for each in reading["largest"]], reading["unnamed"]) == (["open/api.py"], 400)


def test_bytes_served_are_an_upper_bound_on_the_saving(report, ask):
    answer = ask("query", text="step_3", paths=["engine.py"], format="text")
    serving = report()["serving"]
    assert (serving["answers"], serving["served_bytes"], serving["file_bytes"]) == (1, len(answer) + 1, len(CODE))
    assert serving["saving_upper_bound_bytes"] == len(CODE) - len(answer) - 1
    assert "is an upper bound on the saving" in " ".join(report(format="text").split())


def test_memories_the_night_and_calibration(report, ask, root, service, scratch_home):
    ask("memory", action="remember", text="Steps advance by one, for the replay.", cites=["engine.py#step_1"])
    ask("memory", action="remember", text="The staging database is rebuilt on Mondays.")
    write(root, {"engine.py": CODE.replace("advance(1)", "advance(2)")})
    overclaim(service, root, "codex")
    memories = report()["memories"]
    assert (memories["counts"]["stale"], memories["counts"]["promoted"]) == (1, 0)
    assert [(each["actor"], each["bias"] > 0.5) for each in memories["calibration"]] == [("codex", True)]
    assert [(each["states"], each["text"][:5]) for each in memories["flagged"]] == [(["stale"], "Steps")]
    assert "Steps" not in report(format="json", public=True)
    write(root, {"ridgeline.toml": '[tiers]\nprivate_sensitive = ["engine.py"]\n'})
    assert "Steps" not in report(format="json")
    write(scratch_home / "state", {"ridgeline.toml": "[guards]\nmax_ram_percent = 100\nmin_disk_gb = 0\n"})
    assert "none yet" in memories["last_night"]
    assert ask("night")["summary"] in report()["memories"]["last_night"]


def test_a_silent_gate_shows(report, monkeypatch):
    assert report()["canary"]["result"] == "pass"
    monkeypatch.setitem(canary.SCENES, "G5", {})
    assert "not to be trusted: G5" in report(format="text")


def test_g6_loads_each_channel_and_starts_no_parser(report, monkeypatch):
    monkeypatch.setattr(Workers, "run", lambda *_: 1 / 0)
    assert report()["guards"][-1]["reason"] == "all 12 parts of Ridgeline load, and what needs a person is locked"
    monkeypatch.setitem(sys.modules, "ridgeline.daemon.finding.file_views", None)
    assert "cannot load read" in report()["guards"][-1]["reason"]


def test_a_damaged_journal_is_named_and_the_rest_is_reported(report, ask, scratch_home, root, service):
    Claude(scratch_home, root).spend(100, 900, 10)
    ask("memory", action="remember", text="The staging database is rebuilt on Mondays.")
    folder = service.project(root).journal.folder
    service.close()
    for file in folder.glob("*.db"):
        file.write_bytes(b"ruined" * 1000)
    found = report()
    assert found["totals"]["tax"] == 100
    assert found["guards"][2]["result"] == "fail" and "journal" in found["memories"]["problem"]


def test_an_empty_project_gets_a_report_and_no_index(report, scratch_home):
    text = report(format="text")
    assert "No transcript of Claude Code" in text and "No query was answered yet." in text
    assert not list(scratch_home.rglob("index-*.db"))
    assert max(map(len, text.splitlines())) <= 100


@pytest.mark.parametrize(
    ("span", "unit", "count"),
    [(0, "day", 1), (9, "day", 10), (70, "week", 11), (365, "month", 13), (9000, "month", 45)],
)
def test_periods_fit_the_span_and_keep_the_gaps(span, unit, count):
    one, last = Tokens(responses=1, read=5, cached=0, uncached=5, written=1), date(2026, 12, 1)
    found, spans = periods({str(last - timedelta(span)): one, str(last): one})
    assert (found, len(spans)) == (unit, count)
    assert sum(each.responses for each in spans.values()) == (2 if span and count < MOST_PERIODS else 1)


def test_numbers_are_brief():
    assert list(map(brief, [0, 999, 1000, 12_449, 999_600, 3.14e9])) == ["0", "999", "1k", "12.4k", "1M", "3.14B"]
