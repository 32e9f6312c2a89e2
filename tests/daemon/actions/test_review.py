"""Blind review: who may review, what stays hidden, and what decides a claim."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from ridgeline.daemon.service import Service
from ridgeline.layers.review.records import Answer, ReviewEvidence, ReviewRuling
from ridgeline.vaults.journal import store
from support.cli import in_process
from support.teams import CART, Actor, two_worktrees
from support.trees import commit, git, write

FLAW = "The zanzibar discount is taken twice"
CHANGED = CART.replace("sum(items)", "sum(items) - 2")


class Team:
    """The author and one reviewer share a worktree, and the other reviewer has its own."""

    def __init__(self, service, folder):
        changed, other = two_worktrees(folder)
        write(changed, {"cart.py": CHANGED})
        self.author, self.ann = Actor(service, changed, "claude"), Actor(service, changed, "ann")
        self.bob = Actor(service, other, "bob")

    def open(self, **fields):
        opened = self.author.ask("handoff", action="review_open", **fields)
        self.id = opened["id"]
        return opened

    def submit(self, actor, *claims):
        return actor.call("handoff", action="review_submit", id=self.id, source=json.dumps({"claims": claims}))

    def respond(self, actor, claim, stance, *receipts, reason=""):
        fields = {"claim": claim, "stance": stance, "receipts": list(receipts), "reason": reason}
        return actor.call("handoff", action="review_respond", id=self.id, **fields)

    def show(self, **fields):
        return self.bob.ask("handoff", action="review_show", id=self.id, **fields)

    def standings(self):
        return [claim["standing"] for claim in self.show()["claims"]]

    def receipt(self, actor=None):
        return (actor or self.author).ask("receipt", action="check", receipt=f"review:{self.id}")["state"]


@pytest.fixture
def team(service, tmp_path):
    team = Team(service, tmp_path)
    team.open()
    return team


def claim(text=FLAW, *receipts):
    return {"text": text, "for": list(receipts)}


def test_the_brief_has_the_branchs_symbols_with_their_callers_tests_and_memories(service, tmp_path):
    team = Team(service, tmp_path)
    commit(team.author.root)
    for text, symbol in [("Totals are whole cents", "total"), ("The rate is set by law", "tax")]:
        assert in_process("remember", text, "--cite", f"cart.py#{symbol}", cwd=team.author.root).returncode == 0
    opened = team.open()
    assert opened["changed"] == [{"path": "cart.py", "symbols": ["total"], "removed": []}]
    assert [each["target"] for each in opened["impact"]["callers"]] == ["checkout.py#pay"]
    assert opened["impact"]["tests"] == ["test_cart.py"]
    assert [each["text"] for each in opened["memories"]] == ["Totals are whole cents"]
    assert str(team.author.root) in team.show(format="text")
    assert team.author.call("handoff", action="review_open", base="HEAD").code == 1
    assert team.author.call("handoff", action="review_open", base="--all").code == 2


def test_only_two_other_actors_review_and_each_once(team):
    assert team.submit(Actor(team.bob.service, team.bob.root, " Claude")).code == 1
    assert [team.submit(team.ann).code, team.submit(team.ann).code] == [0, 1]
    assert team.respond(team.ann, 1, "carry").code == 1
    others = [Actor(Service(), team.bob.root, f"reviewer-{number}") for number in range(3)]
    with ThreadPoolExecutor(3) as pool:
        assert sorted(outcome.code for outcome in pool.map(team.submit, others)) == [0, 1, 1]
    for other in others:
        other.service.close()


def test_no_command_shows_a_review_until_both_are_in(team, scratch_home):
    line = f"""bash -c 'echo {FLAW} | ridgeline review submit {team.id} --actor ann --from -; false'"""
    team.ann.event("before", tool="shell", command=line)
    outputs = [team.submit(team.ann, claim(FLAW, "text:cart.py:zanzibar")).output]
    team.ann.event("after", tool="shell", command=line, exit_code=1, text=f"Error: {FLAW}")
    team.ann.service.project(team.ann.root).background.finish()
    home = {"user_home": str(scratch_home)}
    for channel, fields in [
        ("handoff", {"action": "review_show"}),
        ("handoff", {"action": "write", "auto": True, **home}),
        ("handoff", {"action": "listing"}),
        ("night", {}),
        ("query", {"text": "discount is taken twice"}),
        ("memory", {"action": "export"}),
        ("memory", {"action": "listing"}),
        ("receipt", {"action": "check", "receipt": f"review:{team.id}"}),
        ("receipt", {"action": "journals"}),
        ("status", {"action": "report", **home}),
        ("event", {"action": "room"}),
    ]:
        outputs += [str(team.ann.ask(channel, **fields)), team.ann.ask(channel, format="text", **fields)]
    assert "zanzibar" not in "".join(outputs)
    assert "claims" not in team.show()
    assert team.ann.ask("status", action="report", **home)["teamwork"]["reviews"]["claims"]["open"] == 0
    assert "zanzibar" not in team.submit(team.bob).output
    assert FLAW in team.show(format="text")


def test_receipts_decide_and_agreement_does_not(team):
    team.ann.run("pytest -q", 1)
    team.ann.run("mypy", 0)
    team.submit(
        team.ann,
        claim("A test fails", "fails:pytest -q"),
        claim("It names a lost file", "file:gone.py"),
        claim("It feels slow", "symbol:cart.py#total"),
        claim("Types are broken"),
        claim("Another test fails", "fails:pytest -q", "trust me"),
    )
    team.submit(team.bob)
    for number, answer in enumerate([["carry"], ["concede"], ["concede"], ["rebut", "run:mypy"], ["concede"]], 1):
        assert team.respond(team.bob, number, *answer).code == 0
    assert team.standings() == ["upheld", "open", "open", "open", "open"]
    team.respond(team.bob, 4, "carry")
    assert team.show()["phase"] == "finished"
    journal = team.bob.service.project(team.bob.root).journal
    assert [each.verdict for each in journal.read(ReviewRuling)[-1].record.admissions][:2] == ["verified", "refuted"]
    assert journal.read(ReviewEvidence)[-1].record.results[1][0].state == "fails"
    assert len(journal.read(Answer)) == 6


@pytest.mark.parametrize(
    ("command", "standing"),
    [
        ("pytest test_cart.py::test_it", "refuted"),
        ("./try-function total", "refuted"),
        *((command, "open") for command in ("true", "pytest", "mypy cart.py", "grep total test_cart.py")),
    ],
)
def test_only_a_run_that_tries_the_claims_code_refutes_it(team, command, standing):
    team.ann.run(command, 0)
    team.submit(team.ann, claim(FLAW, "symbol:cart.py#total"))
    team.submit(team.bob)
    team.respond(team.bob, 1, "rebut", f"run:{command}")
    team.respond(team.bob, 1, "carry")
    assert (team.standings(), team.receipt()) == ([standing], "holds" if standing == "refuted" else "unknown")


def test_a_conceded_flaw_keeps_the_review_from_holding(team):
    team.submit(team.ann, claim(FLAW, "file:misspelt.py"))
    team.submit(team.bob)
    team.respond(team.bob, 1, "concede")
    assert (team.show()["phase"], team.receipt()) == ("finished", "unknown")


def test_both_sides_stop_after_two_rounds_and_a_dispute_shows_both_positions(team):
    team.submit(team.ann, claim(), claim("It is slow"))
    team.submit(team.bob, claim("It rounds wrongly"))
    refused = [team.respond(team.bob, 3, "carry"), team.respond(team.author, 1, "carry")]
    refused += [team.respond(team.bob, 1, "rebut"), team.respond(team.bob, 1, "agree")]
    assert [outcome.code for outcome in refused] == [1, 1, 2, 2]
    assert [team.respond(team.bob, 1, "rebut", "it works").code for _ in range(2)] == [0, 1]
    team.respond(team.bob, 2, "concede")
    assert [team.respond(team.bob, 1, "carry", reason="It is meant").code for _ in range(2)] == [0, 1]
    assert team.show()["phase"] == "answering"
    assert [team.respond(team.ann, 3, "carry").code for _ in range(3)] == [0, 0, 1]
    assert [each["disputed"] for each in team.show()["claims"]] == [True, False, True]
    text = team.show(format="text")
    assert f'1. open, disputed (unverified) ann: "{FLAW}"' in text
    assert 'round 2, bob: carry "It is meant"' in text
    assert (team.show()["phase"], team.receipt()) == ("finished", "unknown")


@pytest.mark.parametrize(
    ("answers", "flags"),
    [("ccc", ["capitulation"]), ("cccck", ["capitulation"]), ("ccccr", []), ("ccck", []), ("cc", [])],
)
def test_capitulation_is_judged_for_each_side_apart(team, answers, flags):
    team.submit(team.ann, *(claim(f"Flaw {number}") for number in range(len(answers))))
    team.submit(team.bob, claim("One"), claim("Two"), claim("Three"))
    stances = {"c": ["concede"], "k": ["carry"], "r": ["rebut", "file:cart.py"]}
    for number, letter in enumerate(answers, 1):
        team.respond(team.bob, number, *stances[letter])
    for number in range(3):
        team.respond(team.ann, len(answers) + 1 + number, "carry")
    assert {each["actor"]: each["flags"] for each in team.show()["reviewers"]} == {"ann": [], "bob": flags}


def test_a_handoff_cites_a_review_while_its_files_stand(team):
    def verdict():
        return team.author.ask("handoff", action="resume")["claims"][0]["verdict"]

    fields = {"constraints": ["None"], "nextActions": ["Merge"], "claims": [claim("It is sound", f"review:{team.id}")]}
    team.author.ask("handoff", action="write", fields=fields)
    team.submit(team.ann, claim("It names a lost file", "file:gone.py"))
    team.submit(team.bob)
    assert (team.receipt(), verdict()) == ("unknown", "unverified")
    team.respond(team.bob, 1, "carry")
    assert (team.receipt(), verdict()) == ("holds", "cited")
    assert team.receipt(team.bob) == "unknown"
    commit(team.author.root)
    assert team.receipt() == "holds"
    write(team.author.root, {"cart.py": CART})
    assert (team.receipt(), verdict()) == ("unknown", "unverified")


def test_an_upheld_flaw_fails_the_receipt_and_a_plan_that_requires_it(team):
    team.ann.run("pytest", 1)
    team.submit(team.ann, claim(FLAW, "fails:pytest"))
    plan = json.dumps({"tasks": [{"id": "merge", "action": "Merge it", "requires": [f"review:{team.id}"]}]})
    assert team.receipt() == "unknown"
    team.submit(team.bob)
    assert team.receipt() == "fails"
    assert [each["rule"] for each in team.author.ask("guard", action="plan", text=plan)["breaches"]] == [
        "unmet-requirement"
    ]


def test_an_out_of_date_review_takes_nothing_more_and_keeps_its_results(team):
    team.ann.run("pytest", 1)
    team.submit(team.ann, claim(FLAW, "fails:pytest"))
    write(team.author.root, {"new.py": ""})
    assert "out of date" in team.submit(team.bob).error
    (team.author.root / "new.py").unlink()
    team.submit(team.bob)
    write(team.author.root, {"cart.py": CART})
    assert "out of date" in team.respond(team.bob, 1, "carry").error
    assert team.standings() == ["upheld"]


def test_a_run_counts_in_a_reviewers_worktree_only_if_that_has_the_same_files(team):
    team.bob.run("pytest", 1)
    team.submit(team.bob, claim(FLAW, "fails:pytest"), claim("It is reviewed", f"review:{team.id}"))
    team.submit(team.ann)
    assert team.standings() == ["open", "open"]
    commit(team.author.root)
    git(team.bob.root, "merge", "-q", "discount")
    team.bob.run("pytest", 1)
    assert team.standings() == ["upheld", "open"]


@pytest.mark.parametrize("source", ["", "{}", "[]", "looks good", '{"claims": [{"for": []}]}', '{"claim": []}'])
def test_what_is_no_review_is_refused_and_uses_no_place(team, source):
    outcome = team.ann.call("handoff", action="review_submit", id=team.id, source=source)
    assert (outcome.code, "review" in outcome.error, team.show()["reviewers"]) == (2, True, [])


def test_forget_blanks_a_quoted_memory_and_the_review_stays_whole(team, scratch_home):
    memory = json.loads(in_process("remember", FLAW, "--json", cwd=team.ann.root).stdout)
    team.submit(team.ann, claim(f"Known: {FLAW}"))
    team.submit(team.bob, claim("It is slow"))
    team.respond(team.bob, 1, "concede", reason=FLAW)
    team.ann.ask("memory", action="forget", id=memory["id"])
    first, second = team.show()["claims"]
    assert (first["text"], first["conceded"], second["text"]) == ("Known: (forgotten)", True, "It is slow")
    assert not [file for file in scratch_home.rglob("journal.db") if b"zanzibar" in file.read_bytes()]
    assert team.ann.call("receipt", action="verify").code == 0


def test_a_review_from_a_sandbox_waits_unseen_in_its_worktree(team, monkeypatch):
    def read_only(*_):
        raise PermissionError("read-only")

    with monkeypatch.context() as sandbox:
        sandbox.setattr(store, "make_folder", read_only)
        assert [team.submit(team.ann, claim()).code for _ in range(2)] == [0, 1]
        (file,) = team.ann.root.glob(".ridgeline/pending/*.json")
        assert team.ann.call("read", targets=[str(file)]).code != 0
        assert "zanzibar" not in str(team.ann.ask("query", text="discount is taken twice"))
    team.submit(team.bob)
    assert ([each["text"] for each in team.show()["claims"]], file.exists()) == ([FLAW], False)


def test_the_commands(team):
    def review(*words, **options):
        return in_process("review", *words, cwd=team.bob.root, **options)

    source = json.dumps({"claims": [claim()]})
    codes = [
        review("submit", team.id, "--actor", name, "--from", "-", stdin=source).returncode for name in ("claude", "x")
    ]
    assert codes == [1, 0]
    team.submit(team.bob)
    answered = review("respond", team.id, "1", "rebut", "--actor", "bob", "--receipt", "file:cart.py")
    assert answered.stdout.startswith("round 1: claim 1 is open\nbob owes round 2 on 1")
    assert review("show", "0000").returncode == 2


@pytest.mark.parametrize(
    ("command", "code", "output", "standing"),
    [
        ("pytset", 127, "", "open"),
        ("python -m pytest", 1, "/usr/bin/python: No module named pytest", "open"),
        ("npm run spec", 1, 'npm error Missing script: "spec"', "open"),
        ("make check", 2, "make: gotestsum: No such file or directory", "open"),
        ("git lfs fsck", 1, "git: 'lfs' is not a git command. See 'git --help'.", "open"),
        ("node try.js", 1, "Error: Cannot find module '/src/try.js'", "open"),
        ("python try.py", 1, "KeyError: the item was not found", "upheld"),
    ],
)
def test_a_missing_program_proves_no_failure(team, command, code, output, standing):
    before = team.ann.ask("receipt", action="begin")["tree"]
    team.ann.ask("receipt", action="record", words=command.split(), exit_code=code, before=before, output=output)
    team.submit(team.ann, claim(FLAW, f"fails:{command}"))
    team.submit(team.bob)
    assert team.standings() == [standing]
