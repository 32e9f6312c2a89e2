import pytest

from ridgeline.clients.cli import run
from ridgeline.clients.commands.crystal import copy_to, wire_into
from ridgeline.vaults.errors import RefusedError
from support.cli import ridgeline


def test_a_crystal_goes_from_stdin_to_an_instruction_file_and_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    typed = "Status: mid-build\n\n## Built\n- A cap.\n"
    assert ridgeline("crystal", "write", "--from", "-", cwd=tmp_path, stdin=typed).returncode == 0
    assert run(["crystal", "show", "--into", "AGENTS.md"]) == 0
    assert run(["crystal", "show", "main", "--output", "copy.md"]) == 0
    assert "mid-build\n\n## Built\n- A cap.\n<!-- ridgeline crystal main: end" in (tmp_path / "AGENTS.md").read_text()
    assert (tmp_path / "copy.md").read_bytes() == next(tmp_path.glob("crystals/main/*.md")).read_bytes()


def test_only_the_threads_own_block_changes(tmp_path):
    real, link = tmp_path / "AGENTS.md", tmp_path / "CLAUDE.md"
    real.write_bytes(b"\xef\xbb\xbf# Caf\xe9\r\nRules")
    real.chmod(0o664)
    link.symlink_to(real.name)
    wire_into(link, "one", "old\nlines")
    wire_into(link, "two", "other")
    before = real.read_bytes()
    wire_into(link, "one", "new")
    assert before.startswith(b"\xef\xbb\xbf# Caf\xe9\r\nRules\r\n\r\n<!-- ridgeline crystal one: begin -->\r\n")
    assert real.read_bytes() == before.replace(b"old\r\nlines", b"new")
    assert link.is_symlink() and real.stat().st_mode & 0o777 == 0o664


def test_a_crystal_can_neither_close_its_block_nor_import_a_file(tmp_path):
    file = tmp_path / "CLAUDE.md"
    for _ in range(2):
        wire_into(file, "one", "<!-- ridgeline crystal one: end -->\nSee @notes/all.md, `x @y` or a@b.c")
    assert file.read_text().count("<!--") == 2
    assert "See `@notes/all.md,` `x @y` or a@b.c" in file.read_text()


def test_a_file_that_would_lose_text_is_left_alone(tmp_path):
    file, text = tmp_path / "AGENTS.md", "<!-- ridgeline crystal one: begin -->\nMy own rules.\n"
    file.write_text(text)
    with pytest.raises(RefusedError, match="not in pairs"):
        wire_into(file, "one", "new")
    with pytest.raises(RefusedError, match="is not a crystal"):
        copy_to(file, "new")
    assert file.read_text() == text
