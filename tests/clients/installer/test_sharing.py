"""By default a teammate inherits nothing."""

import shutil

import pytest

from ridgeline.clients.commands.install import CLIENTS
from support.trees import commit, git, write


def install_all(machine, *options):
    for client in CLIENTS:
        machine.do("install", client, *options, *(["--hooks"] if client in CLIENTS[:3] else []))


@pytest.mark.parametrize("options", [[], ["--scope", "local"], ["--scope", "user"]])
def test_git_sees_no_change(machine, options):
    write(machine.root, {"AGENTS.md": "A\n", "GEMINI.md": "G\n", "CLAUDE.md": "C\n", ".claude/settings.json": "{}\n"})
    commit(machine.root)
    install_all(machine, *options)
    assert git(machine.root, "status", "--porcelain") == ""


def test_git_sees_no_change_in_a_subfolder_or_in_the_worktree_that_stays_installed(machine):
    main, other = machine.root, machine.root.parent / "other"
    commit(main)
    git(main, "worktree", "add", "-q", other)
    for root in (write(main / "a [b]* c", {}), other, main):
        machine.root = root
        machine.do("install", "cursor")
    machine.do("uninstall", "cursor")
    assert (other / ".cursor/mcp.json").exists()
    assert git(main, "status", "--porcelain") == git(other, "status", "--porcelain") == ""


@pytest.mark.parametrize("files", [{".vscode/mcp.json": "{}"}, {".gitignore": ".vscode/*\n!.vscode/mcp.json\n"}])
def test_a_file_that_git_shares_is_not_used_unasked(machine, files):
    commit(write(machine.root, files))
    assert "--scope user" in machine.refuses("install", "vscode", code=1)


@pytest.mark.parametrize("rules", ["*.log", "*.log\r\n", "*.log\r*.tmp\r"])
def test_the_users_own_exclusions_stay_and_ours_work_after_them(machine, rules):
    commit(machine.root)
    exclude = machine.put(".git/info/exclude", rules)
    machine.do("install", "cursor")
    assert git(machine.root, "status", "--porcelain") == ""
    machine.do("uninstall", "cursor")
    assert exclude.read_bytes() == rules.encode()


@pytest.mark.parametrize("options", [[], ["--scope", "project"]])
def test_our_exclusions_go_with_our_entry_even_after_a_move(machine, options):
    rules = machine.put(".git/info/exclude", "*.log\n").read_bytes()
    machine.do("install", "cursor")
    machine.root = machine.root.rename(machine.root.with_name("moved"))
    machine.do("uninstall", "cursor", *options)
    assert machine.path(".git/info/exclude").read_bytes() == rules


def test_a_repository_that_git_cannot_read_is_refused(machine):
    machine.put(".git/index", "damaged")
    assert "git cannot say" in machine.refuses("install", "cursor", code=1)


def test_the_project_scope_names_nothing_of_this_machine_and_goes_only_when_asked(machine):
    machine.do("install", "cursor")
    install_all(machine, "--scope", "project")
    commit(machine.root)
    tracked = git(machine.root, "ls-files").split()
    assert {".mcp.json", ".claude/settings.json", "AGENTS.md", "GEMINI.md", ".cursor/mcp.json"} <= set(tracked)
    text = "".join(machine.path(name).read_text() for name in tracked)
    assert '"/' not in text and "RIDGELINE_HOME=" not in text
    for client in CLIENTS:
        report = machine.do("uninstall", client)
        assert not report["changed"] and "--scope project" in report["warnings"][0]
        machine.do("uninstall", client, "--scope", "project")
    commit(machine.root)
    assert git(machine.root, "ls-files") == "app.py\n"


def test_a_link_that_came_with_the_project_is_not_followed_out_of_it(machine):
    elsewhere = machine.put("~/elsewhere/mcp.json", "{}")
    machine.path(".cursor").symlink_to(elsewhere.parent)
    machine.do("install", "cursor")
    assert "ridgeline" in elsewhere.read_text(), "the user's own link is followed"
    machine.do("uninstall", "cursor")
    commit(machine.root)
    assert "link" in machine.refuses("install", "cursor", "--scope", "project", code=1)
    shutil.rmtree(machine.root / ".git")
    assert "link" in machine.refuses("install", "cursor", code=1)


def test_a_private_name_that_links_to_a_shared_file_is_refused(machine):
    machine.put(".claude/settings.json", "{}")
    commit(machine.root)
    machine.path(".claude/settings.local.json").symlink_to("settings.json")
    assert "teammates" in machine.refuses("install", "claude", "--hooks", code=1)


def test_a_folder_without_git_works(machine):
    shutil.rmtree(machine.root / ".git")
    before = machine.snapshot()
    install_all(machine)
    assert machine.path(".vscode/mcp.json").exists()
    for client in CLIENTS:
        machine.do("uninstall", client)
    assert machine.snapshot() == before
