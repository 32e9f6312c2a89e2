"""By default a teammate inherits nothing."""

import shutil

import pytest

from ridgeline.clients.commands.install import CLIENTS
from support.trees import commit, git, write


def install_all(workflow, *options):
    for client in CLIENTS:
        workflow.do("install", client, *options, *(["--hooks"] if client in CLIENTS[:3] else []))


@pytest.mark.parametrize("options", [[], ["--scope", "local"], ["--scope", "user"]])
def test_git_sees_no_change(workflow, options):
    write(workflow.root, {"AGENTS.md": "A\n", "GEMINI.md": "G\n", "CLAUDE.md": "C\n", ".claude/settings.json": "{}\n"})
    commit(workflow.root)
    install_all(workflow, *options)
    assert git(workflow.root, "status", "--porcelain") == ""


def test_git_sees_no_change_in_a_subfolder_or_in_the_worktree_that_stays_installed(workflow):
    main, other = workflow.root, workflow.root.parent / "other"
    commit(main)
    git(main, "worktree", "add", "-q", other)
    for root in (write(main / "a [b]* c", {}), other, main):
        workflow.root = root
        workflow.do("install", "cursor")
    workflow.do("uninstall", "cursor")
    assert (other / ".cursor/mcp.json").exists()
    assert git(main, "status", "--porcelain") == git(other, "status", "--porcelain") == ""


@pytest.mark.parametrize("files", [{".vscode/mcp.json": "{}"}, {".gitignore": ".vscode/*\n!.vscode/mcp.json\n"}])
def test_a_file_that_git_shares_is_not_used_unasked(workflow, files):
    commit(write(workflow.root, files))
    assert "--scope user" in workflow.refuses("install", "vscode", code=1)


@pytest.mark.parametrize("rules", ["*.log", "*.log\r\n", "*.log\r*.tmp\r"])
def test_the_users_own_exclusions_stay_and_ours_work_after_them(workflow, rules):
    commit(workflow.root)
    exclude = workflow.put(".git/info/exclude", rules)
    workflow.do("install", "cursor")
    assert git(workflow.root, "status", "--porcelain") == ""
    workflow.do("uninstall", "cursor")
    assert exclude.read_bytes() == rules.encode()


@pytest.mark.parametrize("options", [[], ["--scope", "project"]])
def test_our_exclusions_go_with_our_entry_even_after_a_move(workflow, options):
    rules = workflow.put(".git/info/exclude", "*.log\n").read_bytes()
    workflow.do("install", "cursor")
    workflow.root = workflow.root.rename(workflow.root.with_name("moved"))
    workflow.do("uninstall", "cursor", *options)
    assert workflow.path(".git/info/exclude").read_bytes() == rules


def test_a_repository_that_git_cannot_read_is_refused(workflow):
    workflow.put(".git/index", "damaged")
    assert "git cannot say" in workflow.refuses("install", "cursor", code=1)


def test_the_project_scope_names_nothing_of_this_machine_and_goes_only_when_asked(workflow):
    workflow.do("install", "cursor")
    install_all(workflow, "--scope", "project")
    commit(workflow.root)
    tracked = git(workflow.root, "ls-files").split()
    assert {".mcp.json", ".claude/settings.json", "AGENTS.md", "GEMINI.md", ".cursor/mcp.json"} <= set(tracked)
    text = "".join(workflow.path(name).read_text() for name in tracked)
    assert '"/' not in text and "RIDGELINE_HOME=" not in text
    for client in CLIENTS:
        report = workflow.do("uninstall", client)
        assert not report["changed"] and "--scope project" in report["warnings"][0]
        workflow.do("uninstall", client, "--scope", "project")
    commit(workflow.root)
    assert git(workflow.root, "ls-files") == "app.py\n"


def test_a_link_that_came_with_the_project_is_not_followed_out_of_it(workflow):
    elsewhere = workflow.put("~/elsewhere/mcp.json", "{}")
    workflow.path(".cursor").symlink_to(elsewhere.parent)
    workflow.do("install", "cursor")
    assert "ridgeline" in elsewhere.read_text(), "the user's own link is followed"
    workflow.do("uninstall", "cursor")
    commit(workflow.root)
    assert "link" in workflow.refuses("install", "cursor", "--scope", "project", code=1)
    shutil.rmtree(workflow.root / ".git")
    assert "link" in workflow.refuses("install", "cursor", code=1)


def test_a_private_name_that_links_to_a_shared_file_is_refused(workflow):
    workflow.put(".claude/settings.json", "{}")
    commit(workflow.root)
    workflow.path(".claude/settings.local.json").symlink_to("settings.json")
    assert "teammates" in workflow.refuses("install", "claude", "--hooks", code=1)


def test_a_folder_without_git_works(workflow):
    shutil.rmtree(workflow.root / ".git")
    before = workflow.snapshot()
    install_all(workflow)
    assert workflow.path(".vscode/mcp.json").exists()
    for client in CLIENTS:
        workflow.do("uninstall", client)
    assert workflow.snapshot() == before
