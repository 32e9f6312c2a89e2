import json
import random
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from ridgeline.clients.cli import cli
from ridgeline.vaults.errors import RefusedError
from support.remembering import Checkout
from support.trees import write

STORED = Path(__file__).parents[2] / "fixtures" / "memories-v1"


def fill(checkout):
    """One of everything."""
    checkout.remember("staging uses port 7001", key="port")
    checkout.remember("staging uses port 7002", key="port", actor="claude")
    checkout.remember('Try a "shared" cache\n日本語 \u2028 too', dream=True)
    checkout.remember("Never log tokens", kind="constraint")
    checkout.remember("Never log tokens", kind="constraint", terminal=True)
    checkout.remember("Rotation is cheap", cites=["auth/session.py#Session.rotate"], kind="gotcha")
    checkout.validate(checkout.remember("The gateway bans more", cites=["net/retry.py:8-9"], kind="decision"))
    checkout.forget(checkout.remember("Something regretted"))
    write(checkout.root, {"auth/session.py": "class Session: ...\n"})
    assert {verb for verb, _ in checkout.night()} == {"stale", "merged", "promoted"}


def test_a_round_trip_loses_nothing_and_a_second_import_adds_nothing(main, other):
    fill(main)
    write(other.root, {"auth/session.py": "class Session: ...\n"})
    exported = main.export()
    lines = exported.split("\n")
    random.Random(1).shuffle(lines)
    assert other.load("\n".join(lines))["added"] == 7
    assert other.export() == exported and other.listed(all=True) == main.listed(all=True)
    head = other.journal.head()
    assert other.load(exported) == {"added": 0, "known": 7, "forgotten": 0, "validations": 0, "differing": []}
    assert other.night() == set() and other.journal.head() == head


def test_an_import_earns_no_promotion_and_hides_no_memory(main):
    name = main.remember("Deploys need the VPN")
    own = [{"actor": "user", "time": 1, "occasion": str(n), "receipts": ["file:a"]} for n in range(3)]
    main.load(json.dumps({"text": "Builds are cached", "validations": own, "merged": name}))
    assert main.night() == set() and len(main.listed()) == 2


def test_validations_of_two_machines_add_up(main, other):
    name = main.remember("The gateway bans more")
    other.load(main.export())
    main.validate(name, ["claude"])
    other.validate(name, ["codex", "gemini"])
    assert main.load(other.export())["validations"] == 2
    assert main.night() == {("promoted", name)}


def test_lines_written_by_hand_or_reformatted_load_once(main):
    typed = (
        '\ufeff{"Text": "Deploys need the VPN", "kind": "Gotcha", "key": null, "time": "2026-01-05"}\r\n\r\n# More\n'
    )
    pretty = json.dumps([{"text": "Builds are cached"}] * 2, indent=2)
    assert [main.load(typed + pretty)["added"] for _ in range(2)] == [2, 0]
    assert [each["kind"] for each in main.listed().values()] == ["fact", "gotcha"]


def test_an_edited_line_never_overwrites(main):
    name = main.remember("staging uses port 7001")
    assert main.load(main.export().replace("port 7001", "port 7002"))["differing"] == [name]
    assert main.listed()[name]["text"] == "staging uses port 7001"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"text": "cut o', "not JSON"),
        ('"words"', "is an object"),
        ('{"txt": "a"}', "txt: no such field"),
        ('{"text": "a b", "format": 2}', "newer Ridgeline"),
        ('{"text": "a b", "time": 1e99}', "time:"),
        ('{"text": "a b", "time": NaN}', "time:"),
        ('{"text": "a b", "commit": "--output=x"}', "commit:"),
        ('{"text": ""}', "no words"),
        ('{"a":' * 100_000, "nested too deeply"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_line_is_named_and_nothing_is_imported(main, line, cause):
    outcome = main.send("memory", action="import_", lines=f'{{"text": "A good line"}}\n{line}')
    assert outcome.code == 2 and outcome.error.startswith("line 2: ") and cause in outcome.error
    assert main.listed() == {}


def test_the_stored_export_and_journal_still_open(service, main, other, clock):
    exported = (STORED / "export.jsonl").read_text("utf-8")
    other.load(exported)
    assert other.export() == exported
    main.remember("This makes the journal's folder")
    folder = main.journal.folder
    service.close()
    shutil.rmtree(folder)
    shutil.copytree(STORED / "journal", folder)
    main = Checkout(service, main.root, clock)
    assert main.journal.verify() == "" and main.export() == exported
    assert [each["flags"] for each in main.listed(all=True).values()] == [
        *(["invariant"], [], ["invariant"], ["merged"]),
        *([], [], ["superseded"]),
    ]
    assert [each["text"] for each in main.listed(observations=True).values()] == ["No, the linter runs first"]
    assert {verb for verb, _ in main.night(undo=True)} == {"cleared", "unmerged", "demoted"}


@pytest.fixture
def command(monkeypatch):
    def run(folder, *words, stdin=""):
        monkeypatch.chdir(folder)
        return CliRunner().invoke(cli, list(map(str, words)), stdin, catch_exceptions=False).stdout

    return run


def test_the_commands(command, main, other, tmp_path):
    name = command(main.root / "net", "remember", "-", "--cite", "retry.py#cap", stdin="Três tentativas").split()[1]
    confirmed = command(main.root, "confirm", name, "--receipt", "file:net/retry.py", "--actor", "claude")
    assert confirmed == f"confirmed {name}: 1 of 3 validations\n"
    assert command(main.root, "memory", "export", tmp_path / "all.jsonl") == "exported 1\n"
    assert (tmp_path / "all.jsonl").read_text("utf-8") == main.export() == command(main.root, "memory", "export")
    (tmp_path / "wide.jsonl").write_text(main.export(), "utf-16")
    assert command(other.root, "memory", "import", tmp_path / "wide.jsonl").startswith("imported 1,")
    assert "Três tentativas\n  cites net/retry.py:6-9 cap" in command(other.root, "memory", "list")
    assert "(dry run): nothing to change" in command(other.root, "night", "--dry-run")
    assert command(other.root, "forget", name) == f"forgot {name}\n"


def test_an_empty_or_incomplete_export_replaces_no_backup(command, main, other, tmp_path):
    main.remember("Deploys need the VPN")
    backup = write(tmp_path, {"all.jsonl": "An earlier export"}) / "all.jsonl"
    (main.journal.folder / "journal.db").write_bytes(b"no database" * 500)
    for checkout in (other, main):
        with pytest.raises(RefusedError, match="name another file"):
            command(checkout.root, "memory", "export", backup)
    assert backup.read_text() == "An earlier export"


def test_the_python_api(open_project):
    project = open_project({"a.py": "def cap():\n    return 3\n"})
    name = project.remember("The gateway bans more", kind="decision", cite="a.py#cap").id
    assert project.confirm(name, "symbol:a.py#cap", actor="claude").validations == 1
    assert project.import_memories(project.export_memories().as_text()).known == 1
    assert project.memories().memories[0].cites[0].state == "fresh"
    assert project.night(dry_run=True).summary == "nothing to change"
    assert project.forget(name).erased == [name]
