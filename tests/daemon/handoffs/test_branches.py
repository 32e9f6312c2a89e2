"""Each branch has its own handoff, with its own commits."""

import time

import pytest

from ridgeline.daemon.context import RequestContext, handoff_project_for
from ridgeline.layers.git.worktree import WHOLE_FILE, changed_lines
from ridgeline.layers.handoff.records import Handoff
from ridgeline.layers.handoff.resume import opening_text, waiting_handoff
from ridgeline.layers.handoff.write import keep_draft
from support.handoffs import RETRY, Work
from support.transcripts import Claude
from support.trees import commit, git, write


@pytest.fixture
def work(service, tmp_path):
    """A handoff was written on `feature`, then one on `hotfix`, and `feature` is checked out again."""
    work = Work.started(service, tmp_path / "repo")
    git(work.root, "checkout", "-qb", "feature")
    work.write(goal="Add jitter", claims=[{"text": "There is a cap", "for": ["symbol:net/retry.py#cap"]}])
    git(work.root, "checkout", "-qb", "hotfix", "main")
    work.write(goal="Stop the crash")
    git(work.root, "checkout", "-q", "feature")
    return work


def project_of(work):
    return handoff_project_for(RequestContext(work.service.project(work.root), work.service.pool, None))


def said(work, *requests):
    log = Claude(work.root.parent / "home", work.root)
    for request in requests:
        log.user(request)
    return log.path


def test_resume_check_show_auto_and_the_hooks_use_this_branchs(work):
    assert "Goal: Add jitter" in work.ask("resume")["text"]
    assert "Goal: Add jitter" in work.ask("show")["text"]
    assert (work.verdicts(), work.ask("check")["exit"]) == (["cited"], 0)
    assert "Goal: Add jitter" in (opening_text(project_of(work), "c", compacted=False, actor="claude") or "")
    work.ask("write", auto=True)
    assert "Goal: Add jitter" in work.text and "crash" not in work.text


def test_resume_takes_an_id(work):
    hotfix = work.ask("listing")["handoffs"][0]["id"]
    resumed = work.ask("resume", id=hotfix)
    assert "Goal: Stop the crash" in resumed["text"] and "different branch" in resumed["text"]
    assert "no handoff 999" in work.call("handoff", "resume", id=999).error


def test_deleting_the_file_finishes_only_the_work_that_it_showed(work):
    work.file.unlink()
    assert "Goal: Add jitter" in work.ask("resume")["text"]
    work.write(goal="Add more jitter")
    git(work.root, "checkout", "-q", "hotfix")
    assert opening_text(project_of(work), "c", compacted=False, actor="claude") is None


def test_a_conversation_on_another_branch_stays_out_of_the_draft(work):
    git(work.root, "checkout", "-q", "hotfix")
    assert keep_draft(project_of(work), said(work, "Fix the crash in the parser"), "c")
    git(work.root, "checkout", "-q", "feature")
    work.ask("write", auto=True, user_home=str(work.root.parent / "home"))
    assert "Goal: Add jitter" in work.text and "crash" not in work.text


@pytest.mark.parametrize(
    ("moves", "waits"),
    [
        (["branch -m renamed"], True),
        (["commit --allow-empty -m more", "rebase --force-rebase main"], True),
        (["switch -c part-two"], True),
        (["switch main"], False),
        (["switch main", "switch -c other"], False),
        (["switch main", "branch -D topic", "switch -c topic"], False),
    ],
)
def test_a_draft_waits_only_on_its_own_line_of_work(service, tmp_path, monkeypatch, moves, waits):
    work, now = Work.started(service, tmp_path / "repo"), int(time.time())
    monkeypatch.setenv("GIT_COMMITTER_DATE", f"{now - 100} +0000")
    git(work.root, "switch", "-qc", "topic")
    log = Claude(tmp_path / "home", work.root)
    log.at = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(now - 90))
    assert keep_draft(project_of(work), log.user("Fix the crash in the parser").say("Next I'll add a guard.").path, "c")
    for number, move in enumerate(moves):
        monkeypatch.setenv("GIT_COMMITTER_DATE", f"{now - 80 + 10 * number} +0000")
        git(work.root, *move.split())
    assert bool(waiting_handoff(project_of(work), "codex", asked_for=False)) == waits


def test_a_branch_that_was_stored_as_heads_x_still_counts(work):
    first, last = work.journal.read(Handoff)
    git(work.root, "tag", "feature")
    brief = first.record.brief.model_copy(update={"goal": "From the release"})
    old = first.record.model_copy(update={"branch": "heads/feature", "brief": brief})
    work.journal.append(old, "user", key=last.key)
    text = work.ask("resume")["text"]
    assert "Goal: From the release" in text and "different branch" not in text


def test_the_branchs_own_commits_are_listed_and_a_private_one_only_counted(work):
    write(work.root, {"net/retry.py": RETRY.replace("min(", "max("), ".editorconfig": "root = true\n"})
    commit(work.root, "Raise the cap")
    write(work.root, {"hr/pay.md": "# Pay\n"})
    commit(work.root, "Give Alice more")
    work.write()
    assert "## Commits on this branch (2)" in work.text and "Raise the cap (net/retry.py, .editorconfig)" in work.text
    assert "Alice" not in work.text and "Start" not in work.text
    write(work.root, {'new "é".py': "x = 1\n"})
    git(work.root, "add", "-A")
    assert changed_lines(work.root)["net/retry.py"] == [(5, 5)]
    assert changed_lines(work.root)['new "é".py'] == [(1, 1)]
    (work.root / "docs/guide.md").unlink()
    assert changed_lines(work.root)["docs/guide.md"] == [WHOLE_FILE]


@pytest.mark.parametrize(
    ("requests", "goal"),
    [
        (["What does this project do?", "Now fix the retry storm in net/retry.py", "ok, go on please"], 1),
        (["Add a cap to the retries", "Also add a test for it", "No, don't use a decorator", "Run the tests"], 0),
        (["Add a cap to the retries", "Thanks. The login page crashes on an empty name.", "Why is that so?"], 1),
        (["Add a cap to the retries", "Actually, forget that. New task: the export is slow", "Fix it now please"], 1),
    ],
)
def test_an_automatic_goal_is_the_task_in_hand(work, requests, goal):
    git(work.root, "checkout", "-q", "main")
    work.ask("write", transcript=str(said(work, *requests)))
    assert f"Goal: {requests[goal]}\n" in work.text


def test_the_telling_line_is_kept_from_far_above_the_end(work):
    output = "--- FAIL: TestCap (0.00s)\n    cap_test.go:9: got 6, want 5\n" + "ok  \tnet/part\t0.1s\n" * 90
    work.ran("go", "test", code=1, output=output)
    assert "> cap_test.go:9: got 6, want 5" in work.ask("resume")["text"]


def opening(work):
    return opening_text(project_of(work), "c", compacted=False, actor="claude") or ""


def test_a_handoff_follows_its_branch_through_new_names(work):
    git(work.root, "branch", "-m", "jitter")
    commit(write(work.root, {"a.py": ""}))
    git(work.root, "branch", "-m", "fix/jitter")
    assert "Goal: Add jitter" in opening(work)
    git(work.root, "switch", "-qc", "feature", "main")
    assert opening(work) == ""


@pytest.mark.parametrize("again", [("switch", "-c", "feature"), ("worktree", "add", "-b", "feature", "../other")])
def test_a_new_branch_does_not_inherit_a_deleted_ones_handoff(work, again):
    git(work.root, "switch", "-q", "main")
    git(work.root, "branch", "-D", "feature")
    git(work.root, *again)
    if "worktree" in again:
        work = Work(work.service, work.root.parent / "other")
    assert opening(work) == ""
    work.ask("write", auto=True)
    assert "jitter" not in work.text


def test_a_deleted_branch_that_is_checked_out_again_has_its_handoff(work, monkeypatch):
    commit(write(work.root, {"a.py": ""}))
    work.write(goal="Finish the jitter")
    git(work.root, "update-ref", "refs/remotes/origin/feature", "HEAD")
    git(work.root, "switch", "-q", "main")
    git(work.root, "branch", "-D", "feature")
    monkeypatch.setenv("GIT_COMMITTER_DATE", f"{int(time.time()) + 60} +0000")
    git(work.root, "switch", "-qc", "feature", "origin/feature")
    assert "Finish the jitter" in opening(work)
    git(work.root, "switch", "-qC", "feature", "main")
    assert opening(work) == ""


@pytest.mark.parametrize("backend", ["--merge", "--apply"])
def test_a_handoff_written_during_a_rebase_is_the_branchs(work, backend):
    commit(write(work.root, {"a.py": "x = 1\n"}))
    git(work.root, "switch", "-q", "main")
    commit(write(work.root, {"a.py": "x = 2\n"}))
    git(work.root, "switch", "-q", "feature")
    with pytest.raises(AssertionError):
        git(work.root, "rebase", backend, "main")
    assert "Goal: Add jitter" in opening(work)
    work.write(goal="Resolve the conflict")
    git(write(work.root, {"a.py": "x = 3\n"}), "add", "-A")
    git(work.root, "-c", "core.editor=true", "rebase", "--continue")
    assert "Goal: Resolve the conflict" in opening(work)


def test_a_failure_of_git_is_no_clean_tree(work, scratch_home):
    commit(write(work.root, {".gitattributes": "*.py filter=big\n"}))
    write(scratch_home, {".gitconfig": '[filter "big"]\n\tprocess = not-installed\n\trequired = true\n'})
    write(work.root, {"net/retry.py": RETRY.replace("5", "6")})
    work.write(goal="Raise the limit")
    assert "not-installed" in work.text and "not-installed" in work.ask("resume")["text"]


def test_a_commit_without_a_subject_leaves_the_file_intact(work):
    git(work.root, "commit", "-q", "--allow-empty", "--allow-empty-message", "-m", "")
    work.write(goal="Go on")
    assert work.ask("check")["exit"] == 0
