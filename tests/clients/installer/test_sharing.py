"""By default a teammate inherits nothing."""

import shutil

import pytest

from ridgeline.clients.commands.install import CLIENTS
from support.trees import commit, git, write


def install_all(desk, *options):
    for client in CLIENTS:
        desk.do("install", client, *options, *(["--hooks"] if client in CLIENTS[:3] else []))


@pytest.mark.parametrize("options", [[], ["--scope", "local"], ["--scope", "user"]])
def test_git_sees_no_change(desk, options):
    write(desk.root, {"AGENTS.md": "A\n", "GEMINI.md": "G\n", "CLAUDE.md": "C\n", ".claude/settings.json": "{}\n"})
    commit(desk.root)
    install_all(desk, *options)
    assert git(desk.root, "status", "--porcelain") == ""


def test_git_sees_no_change_in_a_subfolder_or_in_the_worktree_that_stays_installed(desk):
    main, other = desk.root, desk.root.parent / "other"
    commit(main)
    git(main, "worktree", "add", "-q", other)
    for root in (write(main / "a [b]* c", {}), other, main):
        desk.root = root
        desk.do("install", "cursor")
    desk.do("uninstall", "cursor")
    assert (other / ".cursor/mcp.json").exists()
    assert git(main, "status", "--porcelain") == git(other, "status", "--porcelain") == ""


@pytest.mark.parametrize("files", [{".vscode/mcp.json": "{}"}, {".gitignore": ".vscode/*\n!.vscode/mcp.json\n"}])
def test_a_file_that_git_shares_is_not_used_unasked(desk, files):
    commit(write(desk.root, files))
    assert "--scope user" in desk.refuses("install", "vscode", code=1)


@pytest.mark.parametrize("rules", ["*.log", "*.log\r\n", "*.log\r*.tmp\r"])
def test_the_users_own_exclusions_stay_and_ours_work_after_them(desk, rules):
    commit(desk.root)
    exclude = desk.put(".git/info/exclude", rules)
    desk.do("install", "cursor")
    assert git(desk.root, "status", "--porcelain") == ""
    desk.do("uninstall", "cursor")
    assert exclude.read_bytes() == rules.encode()


@pytest.mark.parametrize("options", [[], ["--scope", "project"]])
def test_our_exclusions_go_with_our_entry_even_after_a_move(desk, options):
    rules = desk.put(".git/info/exclude", "*.log\n").read_bytes()
    desk.do("install", "cursor")
    desk.root = desk.root.rename(desk.root.with_name("moved"))
    desk.do("uninstall", "cursor", *options)
    assert desk.path(".git/info/exclude").read_bytes() == rules


def test_a_repository_that_git_cannot_read_is_refused(desk):
    desk.put(".git/index", "damaged")
    assert "git cannot say" in desk.refuses("install", "cursor", code=1)


def test_the_project_scope_names_nothing_of_this_machine_and_goes_only_when_asked(desk):
    desk.do("install", "cursor")
    install_all(desk, "--scope", "project")
    commit(desk.root)
    tracked = git(desk.root, "ls-files").split()
    assert {".mcp.json", ".claude/settings.json", "AGENTS.md", "GEMINI.md", ".cursor/mcp.json"} <= set(tracked)
    text = "".join(desk.path(name).read_text() for name in tracked)
    assert '"/' not in text and "RIDGELINE_HOME=" not in text
    for client in CLIENTS:
        report = desk.do("uninstall", client)
        assert not report["changed"] and "--scope project" in report["warnings"][0]
        desk.do("uninstall", client, "--scope", "project")
    commit(desk.root)
    assert git(desk.root, "ls-files") == "app.py\n"


def test_a_link_that_came_with_the_project_is_not_followed_out_of_it(desk):
    elsewhere = desk.put("~/elsewhere/mcp.json", "{}")
    desk.path(".cursor").symlink_to(elsewhere.parent)
    desk.do("install", "cursor")
    assert "ridgeline" in elsewhere.read_text(), "the user's own link is followed"
    desk.do("uninstall", "cursor")
    commit(desk.root)
    assert "link" in desk.refuses("install", "cursor", "--scope", "project", code=1)
    shutil.rmtree(desk.root / ".git")
    assert "link" in desk.refuses("install", "cursor", code=1)


def test_a_private_name_that_links_to_a_shared_file_is_refused(desk):
    desk.put(".claude/settings.json", "{}")
    commit(desk.root)
    desk.path(".claude/settings.local.json").symlink_to("settings.json")
    assert "teammates" in desk.refuses("install", "claude", "--hooks", code=1)


def test_a_folder_without_git_works(desk):
    shutil.rmtree(desk.root / ".git")
    before = desk.snapshot()
    install_all(desk)
    assert desk.path(".vscode/mcp.json").exists()
    for client in CLIENTS:
        desk.do("uninstall", client)
    assert desk.snapshot() == before
