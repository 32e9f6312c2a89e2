"""The daemon's schedule."""

import threading
import time
from datetime import datetime

import pytest

from ridgeline.daemon import health
from ridgeline.daemon.actions import night
from ridgeline.daemon.server.scheduler import NightScheduler
from ridgeline.layers.night.log import night_status
from ridgeline.layers.upkeep.vitals import Readings, Vitals
from ridgeline.vaults.switches import clear_halt, set_halt
from support.remembering import DAY
from support.trees import git, write

SILENT_GATES = health._silent_gates


@pytest.fixture
def new_york():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "EST5EDT,M3.2.0,M11.1.0")
        time.tzset()
        yield
    time.tzset()


def local(clock):
    return f"{datetime.fromtimestamp(clock.now):%d %H:%M}"


@pytest.mark.parametrize(("start", "days"), [("2026-03-06 12:00", "07 08 09"), ("2026-10-30 12:00", "31 01 02")])
def test_it_runs_at_five_on_the_wall_clock_across_a_change_of_clocks(new_york, main, clock, monkeypatch, start, days):
    guarded, ran = [], []
    monkeypatch.setattr("ridgeline.daemon.actions.night.night_blocker", lambda *_: guarded.append(local(clock)) or "")
    clock.set(start)
    main.remember("Deploys need the VPN")
    nights, begin = NightScheduler(main.service, clock), clock.now
    for step in range(3 * DAY // 300):
        clock.now = begin + 300 * step
        ran += [local(clock) for _ in nights.run_due()]
    assert ran == [f"{day} 05:00" for day in days.split()]
    assert guarded == [f"{day} {hour}" for day in days.split() for hour in ("04:55", "05:00")]


def test_after_sleep_it_runs_once_and_a_restart_does_not_repeat_it(main, clock):
    name = main.remember("Deploys need the VPN")
    main.validate(name)
    assert night_status(main.journal).startswith("none yet") and NightScheduler(main.service, clock).run_due() == []
    clock.now += 5 * DAY
    assert night_status(main.journal).startswith("overdue")
    assert [NightScheduler(main.service, clock).run_due() for _ in range(2)] == [[main.root], []]
    assert night_status(main.journal) == "2026-03-07 10:00: 1 promoted"
    clock.now -= 400 * DAY  # it had been wrong
    assert [NightScheduler(main.service, clock).run_due() for _ in range(2)] == [[main.root], []]


def test_a_tick_runs_every_known_repository_loaded_or_not(main, feature, other, clock):
    main.listed()
    names = [checkout.remember("Deploys need the VPN") for checkout in (feature, other)]
    main.validate(names[0])
    other.validate(names[1])
    git(main.root, "worktree", "remove", feature.root)
    main.service.unload_idle(0)
    clock.now += DAY
    NightScheduler(main.service, clock).tick()
    for thread in threading.enumerate():
        if thread.name == "night":
            thread.join()
    assert main.flags(names[0]) == other.flags(names[1]) == ["invariant"]


def test_the_real_sentinel_comes_before_it_and_the_anchor_after(main, monkeypatch):
    main.remember("Deploys need the VPN")
    monkeypatch.setattr(night, "anchor", health.anchor)
    monkeypatch.setattr(health, "_silent_gates", lambda: ["redaction"])
    assert "redaction" in main.send("night").error
    monkeypatch.setattr(health, "_silent_gates", SILENT_GATES)
    anchors = [main.ask("night")["anchor"] for _ in range(2)]
    assert anchors[0] == anchors[1] and anchors[0] in git(main.root, "for-each-ref")


def test_none_runs_while_halted_or_lean(main, clock):
    main.remember("Deploys need the VPN")
    clock.now += DAY
    nights, pool = NightScheduler(main.service, clock), main.service.pool
    calm, pool.vitals = pool.vitals, Vitals(lambda: Readings(30.0, 1000))
    assert nights.run_due() == []
    pool.vitals = calm
    set_halt(pool.home, "a test")
    assert nights.run_due() == [] and "halted" in main.send("night").error
    assert main.export() and "would not run" in main.ask("night", dry_run=True)["notes"][0]
    clear_halt(pool.home)
    assert nights.run_due() == [main.root]


def test_status_says_why_the_sentinel_stopped_it_and_it_is_tried_again(main, clock):
    main.remember("Deploys need the VPN")
    file = main.journal.folder / "journal.db"
    sound = file.read_bytes()
    file.write_bytes(sound.replace(b"the VPN", b"the LAN"))
    clock.now += DAY
    nights = NightScheduler(main.service, clock)
    assert nights.run_due() == []
    assert "G3" in night_status(main.journal) and "entry 1 was altered" in night_status(main.journal)
    file.write_bytes(sound)
    assert main.journal.verify() == "" and nights.run_due() == []
    clock.now += 3600
    assert nights.run_due() == [main.root] and "G3" not in night_status(main.journal)


def test_status_says_why_it_was_refused_where_nothing_is_stored(main):
    write(main.root, {".ridgeline/seals.json": "{"})
    assert main.send("night", dry_run=True).code == 0 and main.journal.folder is None
    assert main.send("night").code == 1
    assert "G3: .ridgeline/seals.json" in main.ask("status")["night"]


def test_seals_are_anchored_where_nothing_else_is_stored(main, clock, monkeypatch):
    monkeypatch.setattr(night, "anchor", health.anchor)
    main.ask("guard", action="seal", paths=["net/retry.py"])
    clock.now += DAY
    assert NightScheduler(main.service, clock).run_due() == [main.root]
    assert "net/retry.py" in git(main.root, "show", "refs/ridgeline/anchors/main:seals.json")
