import hashlib
import os

import pytest

from ridgeline.layers.perimeter import admission
from ridgeline.layers.perimeter.admission import Perimeter
from ridgeline.layers.perimeter.admitted import Admitted, Skipped, read_admitted
from ridgeline.vaults.errors import BadInputError, RefusedError
from ridgeline.vaults.index.skip_causes import SkipCause
from ridgeline.vaults.limits import MAX_FILE_BYTES, MAX_SOURCE_BYTES
from ridgeline.vaults.settings import load_settings, user_settings_file
from ridgeline.vaults.tiers import Tier
from support.trees import git, repository, write

TOO_BIG = b"x" * (MAX_FILE_BYTES + 1)


def perimeter(root):
    return Perimeter(root, load_settings(root))


@pytest.mark.parametrize("make", [write, repository])
def test_each_rule_gives_its_reason_on_every_way_in(tmp_path, make):
    reasons = {
        ".env.local": "DO_NOT_EXTRACT",
        "deploy/secrets/db.yaml": "DO_NOT_EXTRACT",
        "HR/pay.md": "DO_NOT_EXTRACT by [tiers]",
        "vendor/a.js": "[index] exclude",
        "logo.PNG": "binary",
        "THINKING_HANDOFF.md": "own output",
        ".ridgeline/seals.json": "own output",
        "big.json": "too large",
        "alias.md": "a link to HR/pay.md",
        "dangling": "a link to gone",
        "out.txt": "a link out of the root",
        "pkg/up": "a link to .",
    }
    rules = '[index]\nexclude = "vendor"\n[tiers]\ndo_not_extract = "hr/**"'
    kept = {"big.c": TOO_BIG, "big.ipynb": TOO_BIG, "pkg/a": "", "ridgeline.toml": rules, "secret_santa.py": ""}
    links = {"alias.md": "HR/pay.md", "dangling": "gone", "out.txt": "../outside.txt", "pkg/up": ".."}
    root = write(tmp_path / "root", {"../outside.txt": "", "pkg/a": ""})
    for name, target in links.items():
        (root / name).symlink_to(target)
    make(root, {path: "" for path in reasons if path not in links} | {"big.json": TOO_BIG} | kept)
    os.mkfifo(root / "pipe")

    scan = perimeter(root).scan()

    assert list(scan.admitted) == list(kept)
    assert perimeter(root).examine(kept) == list(scan.admitted.values())
    assert perimeter(root).admit("pipe") == Skipped("pipe", SkipCause.SPECIAL_FILE)
    for verdict in perimeter(root).examine(reasons):
        assert reasons[verdict.path] in verdict.reason
        assert (
            verdict in scan.skipped
            or Skipped(verdict.path.split("/")[0] + "/", verdict.cause, verdict.details) in scan.skipped
        )


@pytest.mark.parametrize(
    ("path", "reason"),
    [
        ("../outside/a.py", "not a path inside"),
        ("src/../src/a.py", "not a path inside"),
        ("/src/a.py", "not a path inside"),
        ("", "not a path inside"),
        ("a\0b", "not a path inside"),
        (".git/config", "repository's own"),
        ("src/.GIT/config", "repository's own"),
        ("away/a.py", "away is a link out of the root"),
        ("again/a.py", "again is a link to src"),
        ("src", "a folder"),
        ("gone.py", SkipCause.MISSING),
        ("gone/a.py", SkipCause.MISSING),
        ("src/a.py/b", SkipCause.MISSING),
        ("x" * 300, "cannot be read"),
    ],
)
def test_paths_that_lead_nowhere_good(tmp_path, path, reason):
    root = write(tmp_path / "root", {"src/a.py": "", "../outside/a.py": ""})
    (root / "away").symlink_to("../outside")
    (root / "again").symlink_to("src")
    assert reason in perimeter(root).admit(path).reason


def test_an_index_that_names_a_path_outside_is_not_believed(tmp_path):
    root = repository(write(tmp_path, {"a.py": ""}) / "root", {"xx/a.py": ""})
    body = (root / ".git/index").read_bytes()[:-20].replace(b"xx/a.py", b"../a.py")
    write(root, {".git/index": body + hashlib.sha1(body).digest()})
    scan = perimeter(root).scan()
    assert list(scan.admitted) == ["xx/a.py"]
    assert scan.skipped == [Skipped("../a.py", SkipCause.OUTSIDE_ROOT)]


def test_what_is_known_of_an_admitted_file(tmp_path):
    file = write(tmp_path, {"src/a.py": "one"}) / "src/a.py"
    os.utime(file, ns=(1, 1))
    before = perimeter(tmp_path).admit("./src//a.py")
    assert before == Admitted("src/a.py", None, 3, before.stamp, file.stat().st_ctime_ns)
    write(tmp_path, {"new": "two"}).joinpath("new").replace(file)
    os.utime(file, ns=(1, 1))
    assert perimeter(tmp_path).admit("src/a.py").stamp != before.stamp


def test_the_strictest_glob_wins_and_the_default_covers_the_rest(tmp_path):
    rules = '[tiers]\ndefault = "do_not_extract"\npublic = ["docs", ".env"]\nprivate_sensitive = "docs/Caf\u00e9"'
    write(tmp_path, {"ridgeline.toml": rules, "docs/a.md": "", "docs/cafe\u0301/b.md": "", "c.md": "", ".env": ""})
    tiers = {path: file.rule_tier for path, file in perimeter(tmp_path).scan().admitted.items()}
    assert tiers == {"docs/a.md": Tier.PUBLIC, "docs/cafe\u0301/b.md": Tier.PRIVATE_SENSITIVE}
    assert perimeter(tmp_path).default_tier is Tier.DO_NOT_EXTRACT


def test_a_project_cannot_widen_the_users_include(tmp_path):
    write(user_settings_file().parent, {"ridgeline.toml": '[index]\ninclude = "*.py"'})
    write(tmp_path, {"ridgeline.toml": '[index]\ninclude = "./src"', "src/a.py": "", "src/b.md": "", "lib/c.py": ""})
    scan = perimeter(tmp_path).scan()
    assert list(scan.admitted) == ["src/a.py"]
    assert [entry.path for entry in scan.skipped] == ["lib/", "ridgeline.toml", "src/b.md"]


def test_a_secrets_folder_as_the_root_is_still_one(tmp_path):
    assert "DO_NOT_EXTRACT" in perimeter(write(tmp_path / "secrets", {"db.yaml": ""})).admit("db.yaml").reason


def test_our_state_stays_out(tmp_path, monkeypatch):
    monkeypatch.setenv("RIDGELINE_HOME", str(tmp_path / "state"))
    scan = perimeter(write(tmp_path, {"state/journal": "", "statement/a.py": ""})).scan()
    assert (list(scan.admitted), scan.skipped) == (["statement/a.py"], [Skipped("state/", SkipCause.OWN_STATE)])


def test_the_home_folder_needs_force(scratch_home):
    home = perimeter(write(scratch_home, {"a.md": ""}))
    with pytest.raises(RefusedError, match=r"home folder.*ridgeline index --force"):
        home.scan()
    assert "a.md" in home.scan(force=True).admitted


def test_the_whole_disk_is_refused(tmp_path, monkeypatch):
    monkeypatch.delattr(admission, "FileList")  # so that a broken refusal cannot walk it
    with pytest.raises(RefusedError, match="whole disk"):
        Perimeter(tmp_path.parents[-1], load_settings(tmp_path)).scan()


def test_too_many_files_need_force_or_narrower_rules(tmp_path, monkeypatch):
    monkeypatch.setattr(admission, "MAX_IMPLICIT_FILES", 2)
    write(tmp_path, {"a.py": "", "data/b": "", "data/c": ""})
    with pytest.raises(RefusedError, match=r"over 2 files.*--force.*\[index\] include"):
        perimeter(tmp_path).scan()
    assert len(perimeter(tmp_path).scan(force=True).admitted) == 3
    assert len(perimeter(write(tmp_path, {"ridgeline.toml": '[index]\nexclude = "data"'})).scan().admitted) == 2


def test_a_missing_root_is_bad_input(tmp_path):
    with pytest.raises(BadInputError, match="not a folder"):
        perimeter(tmp_path / "gone").scan()


@pytest.mark.parametrize(
    "replace",
    [
        lambda file: None,
        os.mkfifo,
        os.mkdir,
        lambda file: file.write_bytes(b"x" * (MAX_SOURCE_BYTES + 1)),
        lambda file: file.symlink_to("../hr/a.py"),
        lambda file: (file.parent.rmdir(), file.parent.symlink_to("hr")),
    ],
    ids=["gone", "pipe", "folder", "grown", "link", "linked folder"],
)
def test_a_file_swapped_after_admission_is_not_read(tmp_path, replace):
    admitted = perimeter(write(tmp_path, {"src/a.py": "ours", "hr/a.py": "private"})).admit("src/a.py")
    assert read_admitted(tmp_path, admitted) == b"ours"
    (tmp_path / "src/a.py").unlink()
    replace(tmp_path / "src/a.py")
    with pytest.raises(OSError):
        read_admitted(tmp_path, admitted)


@pytest.mark.parametrize("cause", SkipCause)
def test_a_stored_skip_comes_back_whole(cause):
    skipped = Skipped("a.md", cause, ('odd "{0}" text',) * cause.count("{}"))
    assert Skipped.from_stored("a.md", skipped.stored()) == skipped
    assert skipped.reason == cause.replace("{}", 'odd "{0}" text')


INNER_FILES = {"pay/hr/a.md": "", "pay/notes.md": "", "pay/out/b.js": "", "hr/a.md": ""}


@pytest.mark.parametrize("make", [write, repository])
@pytest.mark.parametrize("is_clone", [False, True])
def test_a_folders_own_settings_govern_it_from_above_and_nothing_else(tmp_path, make, is_clone):
    rules = '[index]\nexclude = "out"\n[tiers]\ndo_not_extract = "hr/**"\nprivate_sensitive = "*.md"\n'
    root = write(make(tmp_path / "root", {"README.md": ""}), {**INNER_FILES, "pay/ridgeline.toml": rules})
    if is_clone:
        repository(root / "pay", {})
    rules = perimeter(root)
    tiers = {path: each.rule_tier for path, each in rules.scan().admitted.items()}
    assert tiers == {
        **dict.fromkeys(["README.md", "hr/a.md", "pay/ridgeline.toml"]),
        "pay/notes.md": Tier.PRIVATE_SENSITIVE,
    }
    assert [each.cause for each in rules.examine(["pay/hr/a.md", "pay/out/b.js"])] == [
        SkipCause.TIER_SETTING,
        SkipCause.EXCLUDED,
    ]
    assert rules.tier_by_name("pay/hr/deleted.md") is Tier.DO_NOT_EXTRACT


def test_inner_settings_loosen_nothing(tmp_path):
    outer = '[tiers]\nprivate_sensitive = "pay/hr"\n'
    inner = '[tiers]\ndefault = "public"\npublic = "**"\nsemi_private = "hr"\n[allow]\nsecret_names = ".env"\n'
    rules = perimeter(write(tmp_path, {"ridgeline.toml": outer, "pay/ridgeline.toml": inner}))
    assert [rules.tier_by_name(f"pay/{name}") for name in ("a.py", "hr/a.md", ".env")] == list(Tier)[1:]


def test_inner_settings_that_cannot_be_read_close_their_folder_until_they_are_mended(tmp_path):
    rules = perimeter(write(tmp_path, {**INNER_FILES, "pay/ridgeline.toml": '[tiers]\ndo_not_extrat = "hr"'}))
    assert list(rules.scan().admitted) == ["hr/a.md"]
    assert "Did you mean do_not_extract" in rules.admit("pay/hr/a.md").reason
    (notice,), before = rules.notices(), rules.tier_rules()
    assert "pay/ridgeline.toml" in notice
    write(tmp_path, {"pay/ridgeline.toml": '[tiers]\ndo_not_extract = "hr"\n[guards]\nbanned_words = "temp"'})
    assert isinstance(rules.admit("pay/notes.md"), Admitted)
    assert rules.notices() == [] and rules.tier_rules() != before
    assert (rules.banned_words("pay/a.py"), rules.banned_words("a.py")) == (["temp"], [])


@pytest.mark.parametrize("make", [write, repository])
def test_a_repositorys_records_stay_out_whatever_their_folder_is_called(tmp_path, make):
    root = write(make(tmp_path / "root", {"HEAD": "", "docs/HEAD": ""}), {".jj/repo/store/type": "git"})
    for name in (".bare", "mirrors/shop.git"):
        git(root, "init", "--bare", name)
    assert list(perimeter(root).scan().admitted) == ["HEAD", "docs/HEAD"]
    assert perimeter(root).examine([".bare/config"])[0].cause is SkipCause.GIT_RECORDS


@pytest.mark.parametrize(("tracked", "on_disk"), [("src/Fee.py", "src/fee.py"), ("d/caf\xe9.py", "d/cafe\u0301.py")])
def test_a_tracked_file_is_in_under_the_spelling_that_the_disk_has(tmp_path, tracked, on_disk):
    root = repository(tmp_path / "root", {tracked: "x = 1\n"})
    (root / tracked).rename(root / on_disk)
    write(root, {".git/info/exclude": "*.py\n"})  # so git does not list it as new, as where case and form do not count
    (verdict,) = perimeter(root).examine([on_disk])
    assert isinstance(verdict, Admitted)
    assert list(perimeter(root).scan().admitted) == [verdict.path]
