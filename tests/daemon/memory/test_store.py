"""The store: what it outlives, and what it does under a clock that jumps, without room or permission, or damaged."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import apsw
import pytest

from ridgeline.daemon.service import Service
from ridgeline.layers.memory.store import VIEW_FILE
from support.disk_faults import in_child, obey_permissions, room_for
from support.remembering import DAY, Checkout
from support.trees import git


def alter(checkout, sql):
    with closing(apsw.Connection(str(checkout.journal.folder / "journal.db"))) as db:
        db.execute(sql)


def writes(name):
    return [
        {"text": "Builds are cached"},
        {"action": "confirm", "id": name, "actor": "codex", "receipts": ["file:net/retry.py"]},
        {"action": "import_", "lines": '{"text": "Tests are slow"}'},
        {"action": "forget", "id": name},
    ]


@pytest.mark.parametrize("years", [-20, 20])
def test_days_under_a_wrong_clock_age_an_observation_as_any_others_do(main, clock, years):
    def work(days):
        for _ in range(days):
            clock.now += DAY
            main.remember(f"Worked at {clock.now}")

    work(3)
    clock.now += years * 365 * DAY
    work(3)
    during = main.observe("The linter hangs on large files")
    clock.now -= years * 365 * DAY
    after = main.observe("The build needs more memory")
    assert main.night() == set()
    work(2)
    assert main.night() == {("dropped", during)}
    work(1)
    assert main.night() == {("dropped", after)}


@pytest.mark.parametrize("fault", ["full", "read-only"])
def test_where_nothing_can_be_written_each_write_is_one_line_and_reading_goes_on(service, main, clock, fault):
    name = main.remember("Deploys need the VPN")
    before, folder = main.export(), main.journal.folder
    service.close()

    def attempt():
        checkout = Checkout(Service(), main.root, clock)
        return [checkout.send("memory", **fields) for fields in writes(name)], checkout.export(), checkout.listed()

    places = [folder, *folder.iterdir()] if fault == "read-only" else []
    for place in places:
        place.chmod(0o500)
    outcomes, exported, listed = in_child(obey_permissions if places else room_for(0), attempt)
    for place in places:
        place.chmod(0o700)
    assert [(each.code, "free space" in each.error) for each in outcomes] == [(1, True)] * 4, outcomes
    main = Checkout(service, main.root, clock)
    assert exported == before == main.export() and list(listed) == [name] and main.journal.verify() == ""


def test_a_newer_journal_is_refused_untouched_and_code_is_still_found(service, main, clock):
    name = main.remember("Deploys need the VPN")
    folder = main.journal.folder
    alter(main, "PRAGMA user_version = 2")
    service.close()
    (folder / VIEW_FILE).unlink()
    before = {file: file.read_bytes() for file in folder.iterdir()}
    main = Checkout(service, main.root, clock)
    for fields in (*writes(name), {"action": "listing"}, {"action": "export"}):
        assert main.send("memory", **fields).error.endswith("from a newer Ridgeline; upgrade this one")
    answer = main.ask("query", text="rotate")
    assert answer["pointers"] and "newer Ridgeline" in answer["notes"][0]
    assert {file: file.read_bytes() for file in folder.iterdir()} == before


def test_a_memory_lost_to_damage_comes_back_from_an_export_unless_it_was_forgotten(main):
    lost, regretted, forgotten = map(main.remember, ("Deploys need the VPN", "Ops are slow", "The boss is late"))
    backup = main.export()
    main.forget(forgotten)
    alter(main, "UPDATE payloads SET body = x'00' WHERE seq < 3")
    main.ask("receipt", action="recover")
    assert main.listed() == {} and main.forget(regretted)["damaged_copies"]
    assert main.load(backup)["forgotten"] == 2 and list(main.listed()) == [lost]


def test_a_worktrees_memory_outlives_it_and_survives_a_move(service, main, feature, other, tmp_path, clock):
    name = feature.remember("The gateway bans a fourth attempt")
    git(main.root, "worktree", "remove", feature.root)
    assert main.recalled("gateway bans") == [name]
    assert other.recalled("gateway bans") == []
    moved = Checkout(service, main.root.rename(tmp_path / "moved"), clock)
    assert moved.recalled("gateway bans") == [name]


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:5000], lambda d: d.replace(b"fourth", b"fifth!")]
)
def test_a_damaged_view_is_built_again(service, main, clock, damage):
    main.remember("The gateway bans a fourth attempt")
    file = main.journal.folder / VIEW_FILE
    service.close()
    file.write_bytes(damage(file.read_bytes()))
    assert "fourth attempt" in Checkout(service, main.root, clock).pointers("gateway bans")[0]["excerpt"]


def test_with_an_unreadable_journal_code_is_still_found_and_memories_still_export(main):
    main.remember("The gateway bans a fourth attempt")
    (main.journal.folder / "journal.db").write_bytes(b"no database" * 500)
    answer = main.ask("query", text="rotate")
    assert answer["pointers"][0]["symbol"] == "Session.rotate" and "journal recover" in answer["notes"][0]
    exported = main.ask("memory", action="export")
    assert "fourth attempt" in exported["lines"][0] and "may be incomplete" in exported["notes"][0]


def test_where_the_view_cannot_be_written_it_is_kept_in_memory(service, main, clock):
    name = main.remember("The gateway bans a fourth attempt")
    file = main.journal.folder / VIEW_FILE
    service.close()
    file.unlink()
    file.mkdir()
    assert Checkout(service, main.root, clock).recalled("gateway bans") == [name]


def test_services_that_write_at_once_lose_nothing(main, feature, clock):
    def work(root):
        with closing(Service()) as own:
            checkout = Checkout(own, root, clock)
            checkout.remember("Said by all")
            return [checkout.remember(f"Port {root.name} {os.urandom(4).hex()}", key="port") for _ in range(4)]

    with ThreadPoolExecutor(3) as pool:
        names = {name for each in pool.map(work, [main.root, feature.root, main.root]) for name in each}
    assert len(names) == 12 and len(main.listed(all=True).keys() - names) == 1 and len(main.listed()) == 2


def test_clearing_the_state_folder_leaves_no_memory_in_a_running_service(main):
    main.remember("The gateway bans a fourth attempt")
    shutil.rmtree(main.journal.folder)
    assert main.recalled("gateway bans") == []
    assert [main.remember("The gateway bans nobody")] == main.recalled("gateway bans")
