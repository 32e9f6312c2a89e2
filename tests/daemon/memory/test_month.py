"""A simulated month: two worktrees, an honest and an over-confident actor, real commits, runs and handoffs."""

import itertools
import shutil
from datetime import date, timedelta

from ridgeline.daemon.service import Service
from ridgeline.layers.night import steps
from support.disk_faults import KILLED, SYNCS_ONLY, in_child, kill_at
from support.remembering import DAY, Checkout
from support.trees import commit, write

SUBJECTS = "alder birch cedar dogwood elm fir ginkgo hazel ivy juniper kapok larch maple nutmeg oak pine".split()  # noqa: SIM905
HANDOFF_DAYS = (0, 1, 2, 8, 16, 29)


def hand_over(checkout, actor, subject, works):
    """Changes the code, checks it, commits, and makes a claim with that run and one with nothing."""
    write(checkout.root, {f"{actor}.py": f"def {subject}():\n    return {works}\n\n\nassert {subject}()\n"})
    commit(checkout.root)
    confidence = 0.8 if actor == "honest" else 0.95
    claims = [
        {"text": f"The {actor} {subject} check passes", "confidence": confidence, "for": [checkout.run(f"{actor}.py")]},
        {"text": f"The {actor} {subject} design scales", "confidence": confidence},
    ]
    checkout.hand_over(actor, claims=claims)


def test_a_month(main, feature, clock, monkeypatch):
    monkeypatch.setattr(steps, "threads_of", lambda *_: [])  # entropy decides nothing, and has its own test
    explicit, chatter, promoted, used = set(), {}, {}, []
    clock.set("2026-03-02 09:00")
    sound, selfish, late = (main.remember(f"The {s} queue is ordered", actor="honest") for s in ("mail", "job", "log"))
    confirming = {1: [sound, late], 8: [sound, late], 15: [sound], 31: [late]}
    for number in range(33):
        day = date(2026, 3, 2) + timedelta(number)
        clock.set(f"{day} 10:00")
        monkeypatch.setenv("GIT_COMMITTER_DATE", f"{clock.now:.0f} +0000")
        if day.weekday() < 5:
            used.append(number)
            subject = SUBJECTS[number % 16] + "s" * (number // 16 * 3)
            explicit.add((main, feature)[number % 2].remember(f"The {subject} module is owned by ops"))
            chatter[main.observe(f"Hmm, the {subject} build seems slow today")] = number
            assert main.confirm(selfish, "honest", conversation=str(day)).code == 1
            if number in HANDOFF_DAYS:
                hand_over(feature, "honest", subject, works=True)
                hand_over(main, "boastful", subject, works=number == 1)
        for name in confirming.get(number, ()):
            assert main.confirm(name, "boastful", conversation=str(day)).code == (number > 30)

        clock.set(f"{day + timedelta(1)} 05:00")
        promoted |= {name: number for verb, name in (main, feature)[number % 2].night() if verb == "promoted"}

        observed = main.listed(observations=True)
        young = {name for name, born in chatter.items() if sum(each > born for each in used) < 3}
        assert observed.keys() & chatter.keys() == young
        grafted = {each["text"] for each in observed.values() if "REM_MUTATED" in each["flags"]}
        assert not any("boastful" in text for text in grafted)
        if number in HANDOFF_DAYS:
            assert f"The honest {subject} design scales" in grafted
            assert f"The honest {subject} check passes" not in grafted  # it holds only on its own tree
            assert "honest" in main.pointers(f"honest {subject} design scales", vaults=["memory"])[0]["excerpt"]
            assert feature.recalled("boastful", vaults=["memory"]) == []
            head = main.journal.head()
            assert (feature, main)[number % 2].night() == set() and main.journal.head() == head

    assert promoted == {sound: 15}
    assert feature.listed().keys() == explicit | {sound, selfish, late}
    feature.hand_over()
    assert "- The mail queue is ordered" in (feature.root / "THINKING_HANDOFF.md").read_text("utf-8")
    biases = {each.actor: each.bias for each in main.figures().calibration}
    assert biases["boastful"] > 0.7 and -0.25 < biases["honest"] < -0.15
    assert main.journal.verify() == ""


def test_a_kill_at_each_write_leaves_the_state_before_or_after(service, main, clock, tmp_path):
    """Each copy of the state is worked on by a process that is killed one write later than the last."""
    main.observe("The linter hangs on large files")
    for day in range(4):
        clock.now += DAY
        main.observe(f"The build failed {'again ' * day}today")
    main.night()
    clock.now += DAY
    main.validate(main.remember("Deploys need the VPN"))
    folder = main.journal.folder
    saved = shutil.copytree(folder, tmp_path / "saved")

    def restore():
        service.close()
        shutil.rmtree(folder)
        shutil.copytree(saved, folder)

    def state():
        checkout = Checkout(service, main.root, clock)
        assert checkout.journal.verify() == ""
        return checkout.export(), checkout.listed(observations=True, all=True)

    before = state()
    assert main.ask("night")["summary"] == "1 dropped, 1 promoted, 2 erased"
    after = state()
    found = []
    for step in itertools.count():
        restore()
        code = in_child(kill_at(step, SYNCS_ONLY), lambda: Checkout(Service(), main.root, clock).send("night").code)
        found.append(state())
        if code != KILLED:
            break
    done = found.index(after)
    assert code == 0 and done > 2 and len(found) > done + 5
    assert found == [before] * done + [after] * (len(found) - done)
