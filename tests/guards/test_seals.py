import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from ridgeline.guards.human_lock import issue_grant
from ridgeline.layers.seals.manifest import MANIFEST, Manifest, accepted_file, digest_of, read_manifest
from support.guarding import Guarded
from support.trees import commit, git, write

FILES = {"rules.md": "one\ntwo\n", "api/v1.md": "get\n", "api/v2.md": "put\n", "logo.bin": b"\0a\r\nb"}
STORED = Path(__file__).parents[1] / "fixtures" / "seals-v1" / "seals.json"


@pytest.fixture
def project(guarded):
    found = guarded(FILES)
    assert found.seal("rules.md", "logo.bin")["done"] == ["sealed rules.md", "sealed logo.bin"]
    return found


def clone(project, name="clone"):
    commit(project.root)
    git(project.root.parent, "clone", "-q", project.root, name)
    return Guarded(project.service, project.root.parent / name)


def test_the_stored_manifest_opens_and_is_written_the_same_today(guarded):
    files = {"conftest.py": "collect_ignore = []\n", "docs/règles.md": "# Règles\n", "tox.ini": ""}
    old = guarded(files | {MANIFEST: STORED.read_bytes()})
    assert (old.broken(), old.guard("G1")[0]) == ({}, "pass")
    new = guarded(files, "new")
    new.seal("conftest.py", "docs")
    assert (new.root / MANIFEST).read_text("utf-8") == STORED.read_text("utf-8")


def _link(file):
    file.rename(file.with_name("moved"))
    file.symlink_to("moved")


@pytest.mark.parametrize(
    ("harm", "problem"),
    [
        (lambda file: file.write_text("one\nthree\n"), "has changed"),
        (Path.unlink, "missing"),
        (_link, "it is a link"),
        (lambda file: file.write_bytes(b"x" * 2_000_001), "cannot be read"),
    ],
)
def test_a_broken_seal_is_named_and_restored(project, harm, problem):
    harm(project.root / "rules.md")
    assert list(project.broken()) == ["rules.md"]
    assert problem in project.broken()["rules.md"]
    assert project.seal(verb="restore")["code"] == 0
    assert (project.root / "rules.md").read_text() == FILES["rules.md"]


def test_a_pipe_in_place_of_a_sealed_file_fails_without_hanging(project):
    (project.root / "rules.md").unlink()
    os.mkfifo(project.root / "rules.md")
    assert "cannot be read" in project.broken()["rules.md"]
    assert "no longer a file" in project.seal(verb="restore")["error"]


def test_converted_line_ends_are_no_tampering_but_in_a_binary_file(project):
    manifest = (project.root / MANIFEST).read_bytes()
    write(project.root, {"rules.md": "one\r\ntwo\r\n", MANIFEST: b"\xef\xbb\xbf" + manifest.replace(b"\n", b"\r\n")})
    assert project.broken() == {}
    write(project.root, {"logo.bin": b"\0a\nb"})
    assert list(project.broken()) == ["logo.bin"]


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("", "not JSON"),
        ("<<<<<<< HEAD\n", "merge conflict"),
        ("[]", "no format"),
        ("[" * 100_000, "nested"),
        (b"\xff\xfe\xfd", "damaged"),
        ('{"format": 1, "files": {}}', "not the accepted one"),
        ('{"format": 1, "files": {"a": "b"}}', "digest"),
        ('{"format": 1, "files": {}, "files": {}}', "twice"),
        *(
            (json.dumps({"format": 1, "files": {path: "b"}}), "not a path")
            for path in ("../a", "/a", ".git/config", ".env")
        ),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_damaged_manifest_fails_closed(project, text, problem):
    write(project.root, {MANIFEST: text})
    assert problem in project.broken()[MANIFEST]
    assert "HUMAN_INTENT_LOCK" in project.seal("api")["error"]
    assert project.seal(verb="restore")["sealed"] == ["logo.bin", "rules.md"]
    assert project.broken() == {}


def test_a_forged_digest_is_not_taken_over_by_the_next_seal(project):
    forged = Manifest({**read_manifest(project.root).files, "rules.md": digest_of(b"forged")})
    write(project.root, {"rules.md": "forged", MANIFEST: forged.encode()})
    assert set(project.broken()) == {MANIFEST, "rules.md"}
    project.seal("api", terminal=True)
    assert set(project.broken()) == {"rules.md"}


def test_a_damaged_accepted_manifest_fails_until_a_person_accepts(project):
    (accepted := accepted_file(project.home, project.root)).write_text("{")
    assert "damaged" in project.broken()[str(accepted)]
    assert project.seal(verb="accept", terminal=True)["code"] == 0


@pytest.mark.parametrize("asking", [{"paths": ["rules.md"]}, {"paths": ["rules.md"], "verb": "remove"}])
def test_changing_a_seal_needs_a_person_or_one_grant(project, asking):
    write(project.root, {"rules.md": "new\n"})
    assert "HUMAN_INTENT_LOCK" in project.ask(action="seal", **asking)["error"]
    assert list(project.broken()) == ["rules.md"]
    issue_grant(project.home, project.root, True, "seal")
    assert project.seal("api")["error"] == ""  # a first seal needs none, and uses none up
    assert project.ask(action="seal", **asking)["code"] == 0
    assert "HUMAN_INTENT_LOCK" in project.seal("logo.bin", verb="remove")["error"]


def test_a_pull_fails_until_it_is_accepted(project):
    other = clone(project)
    assert other.broken() == {}
    write(project.root, {"rules.md": "new\n"})
    project.seal("rules.md", terminal=True)
    commit(project.root)
    git(other.root, "pull", "-q")
    assert set(other.broken()) == {MANIFEST, "rules.md"}
    assert "HUMAN_INTENT_LOCK" in other.seal(verb="accept")["error"]
    assert other.seal(verb="accept", terminal=True)["done"] == ["accepted the seal of rules.md"]
    assert other.broken() == {}


def test_a_damaged_manifest_cannot_be_accepted(project):
    write(project.root, {MANIFEST: "{"})
    assert "cannot be accepted" in project.seal(verb="accept", terminal=True)["error"]


def test_a_deleted_manifest_fails_and_the_last_unsealing_leaves_nothing(project):
    shutil.rmtree(project.root / ".ridgeline")
    assert project.broken() == {MANIFEST: "was deleted"}
    assert project.seal(".", verb="remove", terminal=True)["sealed"] == []
    assert (project.broken(), git(project.root, "status", "--porcelain")) == ({}, "")


def test_restoring_falls_back_on_git_and_never_writes_other_bytes(project):
    (project.root / "rules.md").chmod(0o755)
    for copy in (project.home / "seals" / "copies").iterdir():
        copy.write_text("rotten")
    write(project.root, {"rules.md": "drift"})
    project.seal(verb="restore")
    assert (project.broken(), (project.root / "rules.md").stat().st_mode & 0o777) == ({}, 0o755)
    write(project.root, {"rules.md": "drift"})
    commit(project.root)
    reply = project.seal(verb="restore")
    assert (reply["code"], (project.root / "rules.md").read_text()) == (1, "drift")
    assert "no copy" in reply["done"][0]


def test_restoring_does_not_write_through_a_linked_folder(project, tmp_path):
    project.seal("api")
    shutil.rmtree(project.root / "api")
    (project.root / "api").symlink_to(write(tmp_path / "elsewhere", {}))
    assert "not a plain folder" in project.seal(verb="restore")["error"]
    assert list((tmp_path / "elsewhere").iterdir()) == []


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("../outside", "outside the project"),
        ("nothing.md", "No such file"),
        (".env", "DO_NOT_EXTRACT"),
        ("hr/pay.md", "DO_NOT_EXTRACT"),
        ("diary.md", "DO_NOT_EXTRACT"),
        (MANIFEST, "cannot be sealed"),
    ],
)
def test_what_cannot_be_sealed_is_refused_whole(guarded, path, cause):
    closed = {".env": "A=1", "hr/pay.md": "9", "diary.md": "---\ntier: do_not_extract\n---\nx\n"}
    project = guarded(FILES | closed | {"ridgeline.toml": '[tiers]\ndo_not_extract = ["hr/**"]'})
    assert cause in project.seal("rules.md", path)["error"]
    assert not (project.root / MANIFEST).exists()
    assert not (project.home / "seals" / "copies").exists()


def test_all_the_test_configuration_means_all_that_can_be_sealed(guarded):
    project = guarded({"conftest.py": "", "hr/tox.ini": "", "ridgeline.toml": '[tiers]\ndo_not_extract = "hr/**"'})
    assert project.seal(tests=True)["notes"][0].endswith("`ridgeline seal hr/tox.ini` says why")
    (project.root / "pytest.ini").symlink_to("conftest.py")
    assert "HUMAN_INTENT_LOCK" in project.seal(tests=True)["error"]
    assert project.seal(tests=True, terminal=True)["sealed"] == ["conftest.py"]
    assert project.guard("G1")[0] == "pass"


@pytest.mark.parametrize(("pattern", "named"), [("*.md", "rules.md"), (".*", MANIFEST)])
def test_sealing_says_what_a_clone_will_lack(guarded, pattern, named):
    project = guarded(FILES | {".gitignore": pattern})
    assert project.seal("rules.md")["notes"][0].startswith(f"git ignores {named},")
    git(project.root, "add", "-f", named)
    assert project.seal("rules.md")["notes"] == []


def test_the_remedy_for_a_missing_file_is_one_that_works(project):
    (project.root / "rules.md").unlink()
    assert "seal --remove" in project.seal(verb="check")["broken"][0]["remedy"]
    assert project.seal("rules.md", verb="remove", terminal=True)["code"] == 0


def test_paths_are_read_from_the_askers_folder(project):
    assert project.seal("v1.md", cwd=str(project.root / "api"))["done"] == ["sealed api/v1.md"]


def test_seals_made_at_once_are_all_kept(guarded):
    project = guarded({f"{number}.md": str(number) for number in range(6)})
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(project.seal, [f"{number}.md" for number in range(6)]))
    assert len(project.seal(verb="check")["sealed"]) == 6
