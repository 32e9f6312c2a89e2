"""Starting one folder up or down changes nothing that is known: in a folder of clones, a submodule or a subfolder."""

import subprocess
import time
from types import SimpleNamespace

import pytest

from ridgeline.layers.memory.records import Memory
from support.chats import Project
from support.remembering import FILES, RETRY, files_with
from support.stories import DATABASE, JEST_OK, NO_NPM, act_out
from support.transcripts import Claude
from support.trees import commit, git, repository, write

FEE = "def fee(amount):\n    return amount * 2\n"
GOTCHA = "The quokka fee must stay a whole number"
YARN = [NO_NPM, ("yarn test", 0, JEST_OK)]


@pytest.fixture
def tree(service, tmp_path, clock):
    """A plain folder with the clones `api` and `web`. The first has the submodule `libs/core`."""
    core = repository(tmp_path / "core", {"fee.py": FEE.replace("2", "1")})
    commit(write(core, {"fee.py": FEE}), "Double the fee because the bank did")
    api = repository(tmp_path / "work/api", FILES)
    git(api, "submodule", "add", "-q", core, "libs/core")
    commit(api)
    web = repository(tmp_path / "work/web", {"cart.js": "function total(items) {\n  return items.length;\n}\n"})
    roots = {"top": api.parent, "api": api, "core": api / "libs/core", "web": web, "net": api / "net"}
    return SimpleNamespace(**{name: Project(service, root, clock) for name, root in roots.items()})


def fee_from_each_level(tree):
    return [(tree.top, "api/libs/core/fee.py"), (tree.api, "libs/core/fee.py"), (tree.core, "fee.py")]


def said(project, channel, **fields):
    outcome = project.send(channel, format="text", **fields)
    assert not outcome.error, outcome.error
    return outcome.output


def within(folder, steps):
    return [(f"cd {folder} && {command}", *rest) for command, *rest in steps]


@pytest.mark.parametrize("level", range(3))
def test_a_gotcha_is_kept_by_its_file_s_repository_and_comes_with_its_lines_from_each_level(tree, level):
    author, path = fee_from_each_level(tree)[level]
    name = author.remember(GOTCHA, kind="gotcha", cites=[f"{path}#fee"])
    assert [each.journal.count(Memory) for each in (tree.top, tree.api, tree.core)] == [0, 0, 1]
    for project, path in fee_from_each_level(tree):
        assert GOTCHA in project.chat().edit(path, old_string="amount * 1", new_string="amount * 2")
        assert GOTCHA in said(project, "read", targets=[f"{path}#fee"])
        assert GOTCHA in said(project, "query", text="fee of an amount")
        why = said(project, "read", action="why", targets=[f"{path}#fee"])
        assert GOTCHA in why and "because the bank did" in why
        assert f"cites {path}:1-2" in said(project, "read", targets=[f"memory:{name}"])
        assert project.flags(name) == []
    assert tree.web.listed() == {}


def test_a_memory_is_confirmed_shared_replaced_and_forgotten_from_above(tree, scratch_home):
    name = tree.core.remember(GOTCHA, cites=["fee.py#fee"])
    write(tree.core.root, {"fee.py": FEE.replace("amount * 2", "round(amount) + 7")})
    assert tree.top.flags(name) == ["stale"]
    assert tree.top.ask("memory", action="confirm", id=name)["renewed"] and tree.core.flags(name) == []
    assert tree.top.confirm(name, "codex", "file:web/cart.js").error == ""
    file = tree.top.ask("memory", action="share", id=name)["file"]
    assert (
        file == f"api/libs/core/.ridgeline/memories/{name}.md" and "- fee.py#fee" in (tree.top.root / file).read_text()
    )
    newer = tree.api.remember("The fee is rounded", replaces=name)
    assert list(tree.core.listed()) == [newer]
    tree.top.hand_over(goal=f"Mind this: {GOTCHA}")
    assert tree.top.forget(name)["deleted"] == [file]
    assert name not in tree.core.listed(all=True) and not files_with(tree.top.service.pool.home, "quokka")


def test_a_memory_of_two_repositories_is_kept_above_and_known_in_both_and_no_other(tree):
    name = tree.top.remember("Both count attempts", cites=["api/net/retry.py#cap", "web/cart.js"])
    assert list(tree.web.listed()) == list(tree.api.listed()) == [name] and tree.core.listed() == {}
    assert [each["path"] for each in tree.web.listed()[name]["cites"]] == ["../api/net/retry.py", "cart.js"]
    assert tree.web.flags(name) == []
    tree.web.forget(name)
    assert name not in tree.top.listed()


def test_an_uncited_memory_holds_below_unless_it_is_the_home_folder_s_and_is_forgotten_there_too(tree, monkeypatch):
    name = tree.top.remember("Never deploy the quokka on a Friday", kind="constraint", terminal=True)
    assert 'In ../../../: Rule: "Never deploy the quokka' in tree.core.briefing()
    tree.web.hand_over()
    assert "on a Friday [in ../]" in said(tree.web, "handoff", action="resume")
    with monkeypatch.context() as patch:
        patch.setenv("HOME", str(tree.top.root))
        assert tree.api.listed() == {}
    tree.top.forget(name)
    assert not files_with(tree.top.service.pool.home, "quokka")


def test_forgetting_spares_another_repository_s_own_memory_and_can_be_repeated_from_above(tree):
    names = [each.remember("Releases go out on Tuesdays") for each in (tree.top, tree.api, tree.core)]
    assert len(tree.top.forget(names[1])["notes"]) == 2
    assert set(tree.top.listed()) == {names[0], names[2]}
    assert tree.top.forget(names[1])["erased"] == []


def test_a_worktree_beside_its_clone_doubles_no_memory_and_its_handoff_is_found(tree, service, clock):
    name = tree.web.remember("Carts are lists", cites=["cart.js"])
    git(tree.web.root, "worktree", "add", "-q", "../a-trial")
    clock.now = time.time() + 60  # a handoff from before a branch was made is that of a namesake
    Project(service, tree.top.root / "a-trial", clock).hand_over(goal="Count quantities")
    assert {each["id"]: each["home"] for each in tree.top.listed().values()} == {name: "web"}
    assert "the latest handoff is in a-trial/" in said(tree.top, "handoff", action="listing")
    assert "kept in web/" in tree.top.ask("memory", action="export")["notes"][0]


def test_consent_covers_the_repositories_inside_until_it_is_withdrawn_in_either(tree, scratch_home):
    def talk(project, name):
        act_out(Claude(scratch_home, project.root, name).user("Run the tests, please."), YARN)

    write(tree.top.root, {"ridgeline.toml": "[tiers]\nprivate_sensitive = ['web/**']"})
    talk(tree.core, "c1"), talk(tree.web, "c2")
    assert tree.top.learn()["conversations"] == 0
    assert tree.top.learn(consent=True)["conversations"] == 1
    assert "\n- Tests run with `yarn test`" in tree.core.briefing()
    assert tree.web.journal.folder is None and tree.api.journal.folder is None
    tree.api.learn(consent=False)
    talk(tree.core, "c3"), talk(tree.api, "c4")
    assert tree.top.learn()["conversations"] == 0
    write(tree.top.root, {"ridgeline.toml": ""})
    assert tree.top.learn(consent=False)["conversations"] == tree.web.learn()["conversations"] == 0


def test_two_repositories_neither_contradict_nor_supersede_each_other(tree):
    names = [
        project.remember(f"The runner is {runner}", key="runner")
        for project, runner in [(tree.api, "pytest"), (tree.web, "jest")]
    ]
    assert [(tree.top.listed()[name]["home"], tree.top.flags(name)) for name in names] == [("api", []), ("web", [])]


def test_a_copy_in_another_repository_is_not_the_cited_code_and_a_handoff_says_whose_rule_it_carries(tree):
    name = tree.api.remember("Keep the cap", kind="constraint", cites=["net/retry.py#cap"], terminal=True)
    tree.top.hand_over()
    assert "Keep the cap [in api/]" in said(tree.top, "handoff", action="resume")
    (tree.api.root / "net/retry.py").rename(tree.web.root / "retry.py")
    assert tree.top.flags(name) == tree.api.flags(name) == ["stale", "invariant"]


def test_a_branch_is_judged_in_the_memory_s_own_repository(tree):
    git(tree.web.root, "switch", "-qc", "trial")
    commit(write(tree.web.root, {"new.js": "let trial = 1;\n"}))
    name = tree.top.remember("Totals are cached", cites=["web/cart.js"])
    assert tree.top.flags(name) == []
    git(tree.web.root, "switch", "-q", "main")
    assert tree.top.flags(name) == ["unmerged", "on branch trial"]


@pytest.mark.parametrize("rule", ["[tiers]\nprivate_sensitive = ['web/**']", "[index]\nexclude = ['web/**']"])
def test_a_repository_that_is_private_or_left_out_says_nothing_above(tree, rule):
    tree.web.remember("Never round the quokka", kind="constraint")
    assert 'In web/: Rule: "Never round the quokka"' in tree.top.briefing()
    write(tree.top.root, {"ridgeline.toml": rule})
    assert tree.top.listed() == {} and tree.top.briefing() == ""


def test_a_deep_clone_and_a_teammate_s_files_are_found_and_a_damaged_journal_costs_only_its_own(tree, service, clock):
    deep = Project(service, repository(tree.web.root / "third/party/lib", {"a.py": FEE}), clock)
    name = deep.remember("Patched by us")
    write(tree.core.root, {".ridgeline/memories/fees.md": "---\nkind: fact\n---\nFees are in cents\n"})
    (tree.api.root / ".git/ridgeline-journal").write_text("damaged")
    listed = tree.top.ask("memory", action="listing")
    assert {each["home"] for each in listed["memories"]} == {"web/third/party/lib", "api/libs/core"}
    assert name in tree.web.listed() and "the memories of api/ were not read" in listed["notes"][0]


def test_citations_hold_between_a_subfolder_and_the_top_of_its_repository(tree):
    write(tree.api.root, {"retry.py": FEE})
    below = tree.net.remember("The cap is inclusive", cites=["retry.py#cap"])
    above = tree.api.remember("Backoff sleeps", cites=["net/retry.py#backoff"])
    namesake = tree.api.remember(GOTCHA, cites=["retry.py#fee"])
    old = tree.api.call.project.memories.store.named(above).memory
    unplaced = old.model_copy(update={"id": "m" + "0" * 10, "cites": (old.cites[0].model_copy(update={"folder": ""}),)})
    tree.api.journal.append(unplaced, "user", key=unplaced.id)
    for project, path in [(tree.net, "retry.py"), (tree.api, "net/retry.py"), (tree.top, "api/net/retry.py")]:
        text = said(project, "read", targets=[path])
        assert [each in text for each in (below, above, unplaced.id, namesake)] == [True, True, True, False]
        assert [each["flags"] for each in project.listed().values()] == [[]] * 4
    write(tree.net.root, {"retry.py": RETRY.replace("min(attempts, LIMIT)", "attempts")})
    assert tree.net.ask("memory", action="confirm", id=below)["renewed"] and tree.api.flags(below) == []


def test_a_lesson_learnt_above_is_the_repository_s_and_is_told_at_each_level(tree):
    tree.web.remember("Carts are lists")
    tree.top.chat(*within("api/libs/core", YARN))
    assert "\n- Tests run with `yarn test`. `npm test` fails" in tree.core.briefing()
    assert "- In libs/core/: Tests run with `yarn test`." in tree.api.briefing()
    assert "- In api/libs/core/: Tests run with `yarn test`." in tree.top.briefing()
    assert "In api/libs/core/: `yarn test`" in tree.top.chat().run(*within("api/libs/core", YARN)[0])
    assert "yarn" not in tree.top.chat().run(*within("web", YARN)[0]) + tree.web.briefing()


def test_lessons_on_one_runner_stay_apart_and_steps_are_respelt(tree):
    tree.web.chat(("npm test", 0, JEST_OK), ("pnpm test", 127, "pnpm: command not found"), ("npm test", 0, JEST_OK))
    tree.top.chat(*(step if "docker" in step[0] else within("api", [step])[0] for step in DATABASE))
    assert "first run `(cd .. && docker compose up -d db)`" in tree.api.briefing()
    lessons = {each["home"]: each for each in tree.top.lessons()}
    assert lessons.keys() == {"api", "web"} and all(each["evidence"] for each in lessons.values())
    assert lessons["web"]["id"] in tree.top.send("memory", action="forget", id=tree.web.lessons()[0]["id"]).error
    tree.top.forget(lessons["web"]["id"])
    assert (len(tree.api.lessons()), tree.web.lessons()) == (1, [])


def test_transcripts_teach_the_repository_wherever_they_began(tree, scratch_home):
    asked = "Make the cart total count quantities. Remember that web/cart.js must stay free of imports."
    above = act_out(Claude(scratch_home, tree.top.root, "c1").user(asked), within("web", YARN))
    edit = {"file_path": f"{tree.web.root}/cart.js", "old_string": "items.size", "new_string": "items.length"}
    above.tool("Edit", edit, "Updated")
    act_out(Claude(scratch_home, tree.api.root, "c2").user("Add tax to the cart, please."), DATABASE)
    assert tree.top.learn(consent=True)["conversations"] == 2
    assert "`yarn test`" in tree.web.briefing() and "free of imports" in tree.web.briefing()
    assert tree.top.journal.count(Memory) == 0 and "docker compose" in tree.api.briefing()
    for project, path in [(tree.top, "web/cart.js"), (tree.web, "cart.js")]:
        (work,) = project.ask("read", action="why", targets=[path])["work"]
        assert f" {path}#total" in said(project, "read", targets=[f"work:{work['id'].removeprefix('work:')}"])
        assert "count quantities" in project.chat().hook(
            "UserPromptSubmit", prompt="Make the cart total count quantities"
        )
    tree.top.forget(work["id"])
    assert tree.web.ask("read", action="why", targets=["cart.js"])["work"] == []


def test_a_handoff_is_found_from_above_and_from_the_one_repository_that_it_is_about(tree):
    tree.core.hand_over(goal="Round the fee", rejected=["Floats in fee.py drift"])
    assert "A handoff is waiting in api/libs/core/" in tree.top.briefing()
    assert "start in libs/core/" in said(tree.api, "handoff", action="resume")
    assert "Floats" in said(tree.top, "read", action="why", targets=["api/libs/core/fee.py"])
    tree.top.hand_over(goal="Count quantities", nextActions=["Change total in web/cart.js"])
    assert "Count quantities" in tree.web.briefing() and "start in ../" in said(tree.web, "handoff", action="resume")
    assert "Count quantities" in said(tree.top, "handoff", action="resume")
    assert "Round the fee" in said(tree.api, "handoff", action="resume")


def test_in_the_daemon_a_query_starts_no_git_for_a_branch_or_a_neighbour(tree, monkeypatch):
    git(tree.web.root, "switch", "-qc", "trial")
    commit(write(tree.web.root, {"new.js": "let trial = 1;\n"}))
    tree.web.remember("Totals are cached by the quokka")
    git(tree.web.root, "switch", "-q", "main")
    git(tree.web.root, "merge", "-q", "trial")
    tree.top.ask("query", text="cart")
    project, started, jobs, popen = tree.top.call.project, [], [], subprocess.Popen
    monkeypatch.setattr(tree.top.service.pool, "resident", True)
    monkeypatch.setattr(project.background, "run", lambda *job: jobs.append(job))
    monkeypatch.setattr(subprocess, "Popen", lambda words, **options: started.append(words) or popen(words, **options))

    def flags():
        started.clear()
        (pointer,) = tree.top.pointers("quokka", vaults=["memory"], sweep=False)
        assert started == []
        return pointer["flags"]

    assert "unmerged" in flags()
    for job, *arguments in jobs:
        job(*arguments)
    commit(tree.web.root)
    assert flags() == []
    git(tree.web.root, "reset", "-q", "--hard", "HEAD~2")
    assert "unmerged" in flags()
