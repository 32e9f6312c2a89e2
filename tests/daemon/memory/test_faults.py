"""Memories under a clock that jumps, without room or permission, in a newer format, and after damage."""

from contextlib import closing

import apsw
import pytest

from ridgeline.daemon.service import Service
from ridgeline.layers.memory.store import VIEW_FILE
from support.disk_faults import in_child, obey_permissions, room_for
from support.remembering import DAY, Checkout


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
def test_what_is_said_later_has_the_last_word_whatever_the_clock_says(main, clock, years):
    names = []
    for port, jump in ((7001, 0), (7002, years), (7003, -years)):
        clock.now += jump * 365 * DAY
        names.append(main.remember(f"staging uses port {port}"))
        assert main.night() == set() and main.recalled("staging port")[0] == names[-1]
    assert list(main.listed()) == names[::-1]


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
