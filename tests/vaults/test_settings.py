import os
import tomllib
from pathlib import Path

import pytest

from ridgeline.vaults.errors import BadInputError
from ridgeline.vaults.limits import MAX_SETTINGS_BYTES
from ridgeline.vaults.settings import Settings, load_settings, settings_stamp, user_settings_file
from support.trees import write

SAMPLE = '# Équipe\n[tiers]\ndefault = "private_sensitive"\ndo_not_extract = ["café/**", "hr"]\n'


@pytest.fixture
def load(tmp_path):
    def load(project="", user=""):
        write(user_settings_file().parent, {"ridgeline.toml": user})
        return load_settings(write(tmp_path, {"ridgeline.toml": project}))

    return load


def test_without_files_the_defaults_hold(tmp_path):
    settings = load_settings(tmp_path)
    assert settings.tiers.default == "semi_private"
    assert (settings.guards.max_ram_percent, settings.guards.min_disk_gb) == (92, 5)
    assert settings.notices == settings.index.include == settings.index.exclude == []


def test_the_first_settings_file_opens_whole(load):
    text = (Path(__file__).parent.parent / "fixtures" / "settings-v1" / "ridgeline.toml").read_text()
    loaded = load(user=text).model_dump()
    for table, stored in tomllib.loads(text).items():
        assert {key: loaded[table][key] for key in stored} == stored


def test_one_project_leaves_no_trace_on_the_next(load, tmp_path):
    load_settings(write(tmp_path / "a", {"ridgeline.toml": SAMPLE + '[index]\nexclude = "x"'}))
    assert Settings().tiers.do_not_extract == load().tiers.do_not_extract == load().index.exclude == []


def test_the_user_file_is_in_ridgeline_home_or_the_config_folder(scratch_home, monkeypatch):
    assert user_settings_file() == scratch_home / "state" / "ridgeline.toml"
    monkeypatch.delenv("RIDGELINE_HOME")
    assert user_settings_file().is_relative_to(scratch_home)
    assert user_settings_file().parts[-2:] == ("ridgeline", "ridgeline.toml")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_editors_may_save_it_their_way(load, encoding, line_end):
    assert load(SAMPLE.replace("\n", line_end).encode(encoding)).tiers.do_not_extract == ["café/**", "hr"]


def test_another_code_page_does_no_harm_in_a_comment(load):
    assert load('# Équipe\n[index]\nexclude = ["a"]'.encode("cp1252")).index.exclude == ["a"]


def test_people_may_type_it_their_way(load):
    settings = load(
        "[Tiers]\nDefault = ' Private-Sensitive'\nDO-NOT-EXTRACT = 'hr\\pay, *.{a,b}'\n"
        "[guards]\nmax_ram_percent = '80%'\nmin_disk_gb = '10 GB'\nbanned_words = 'neuron'"
    )
    assert (settings.tiers.default, settings.tiers.do_not_extract) == ("private_sensitive", ["hr/pay", "*.{a,b}"])
    assert settings.guards.model_dump(exclude={"protected"}) == {
        "max_ram_percent": 80,
        "min_disk_gb": 10,
        "banned_words": ["neuron"],
    }


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('[tiers]\ndo_not_extrat = ["hr"]', "[tiers] 'do_not_extrat' is not a setting. Did you mean do_not_extract?"),
        ('[tiers]\nprivate = ["hr"]', "Did you mean private_sensitive?"),
        ('[tier]\npublic = ["a"]', "Did you mean tiers?"),
        ('[tiers]\ndefault = "Private"', "[tiers] default: 'private' is not known. Did you mean private_sensitive?"),
        ("[tiers]\ndefault = 3", "Use one of: public, semi_private, private_sensitive, do_not_extract."),
        ('do_not_extract = ["hr"]', "Move it under [tiers]."),
        ('[index]\ndo_not_extract = ["hr"]', "Move it under [tiers]."),
        ('[guards]\ncommand = "make"', "'command' is not a setting"),
        ('notices = ["forged"]', "'notices' is not a setting"),
        ('tiers = "public"', "tiers must be a table"),
        ('[tiers]\npublic = "a"\nPUBLIC = "b"', "given twice"),
        ("[tiers]\n[tiers]", "each key once"),
        ('[index]\nexclude = ["a", 2]', "[index] exclude, item 2"),
        ('[index]\nexclude = ["a", "!a/b"]', "cannot undo"),
        ('[index]\nexclude = ["hr\\notes"]', "write / between folders"),
        ('[index]\nexclude = ["hr\\pay"]', "Write / between folders"),
        ('[index]\nexclude = ["hr\u200b"]', "invisible character"),
        ("[index]\nexclude = [“a”]", "curly quotes"),
        ("[index]\n\nexclude = hr", "line 3"),
        ("```toml\n[index]\n```", "Markdown fence"),
        ('[index]\nexclude = ["a",\n', "line 2"),
        ("[guards]\nmax_ram_percent = 920", "less than or equal to 100"),
        ("[guards]\nmin_disk_gb = true", "should be a number"),
        ("[guards]\nmin_disk_gb = nan", "finite"),
        pytest.param("a = " + "[" * 5000, "nested too deeply", id="deep"),
        pytest.param("#" * (MAX_SETTINGS_BYTES + 1), "Shorten it", id="huge"),
        (SAMPLE.encode("cp1252"), "Save the file as UTF-8"),
    ],
)
def test_a_file_that_cannot_be_understood_is_one_line(load, tmp_path, text, expected):
    with pytest.raises(BadInputError) as raised:
        load(text)
    (line,) = str(raised.value).splitlines()
    assert line.startswith(str(tmp_path / "ridgeline.toml"))
    assert expected in line


@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir, lambda path: os.symlink("gone", path)])
def test_something_else_under_that_name_is_refused(tmp_path, make):
    make(tmp_path / "ridgeline.toml")
    with pytest.raises(BadInputError, match="or remove it"):
        load_settings(tmp_path)


def test_a_project_tightens(load):
    settings = load(
        '[index]\nexclude = "b"\ninclude = "src"\n[tiers]\npublic = "docs"\n'
        '[guards]\nmin_disk_gb = 2\nbanned_words = "y"',
        user='[index]\nexclude = "a"\ninclude = "*.py"\n'
        '[guards]\nmin_disk_gb = 1\nmax_ram_percent = 99\nbanned_words = "x"',
    )
    assert (settings.index.exclude, settings.index.include, settings.user_include) == (["a", "b"], ["src"], ["*.py"])
    assert settings.guards.model_dump(exclude={"protected"}) == {
        "max_ram_percent": 99,
        "min_disk_gb": 2,
        "banned_words": ["x", "y"],
    }
    assert (settings.tiers.public, settings.notices) == (["docs"], [])


@pytest.mark.parametrize(
    ("project", "user", "named"),
    [
        ('[tiers]\ndefault = "public"', "", "[tiers] default"),
        ('[tiers]\ndefault = "semi_private"', SAMPLE, "[tiers] default"),
        ('[tiers]\nsemi_private = "**"', SAMPLE, "[tiers] semi_private"),
        ('[tiers]\npublic = "**"', '[tiers]\ndefault = "semi_private"', "[tiers] public"),
        ("[guards]\nmax_ram_percent = 100", "", "max_ram_percent = 100"),
        ("[guards]\nmin_disk_gb = 6", "[guards]\nmin_disk_gb = 7", "min_disk_gb = 6"),
        ('[index]\ninclude = "../other"', "", "../other"),
    ],
)
def test_a_project_cannot_loosen(load, project, user, named):
    settings = load(project, user)
    (notice,) = settings.notices
    assert named in notice
    assert settings.model_dump(exclude={"notices"}) == load("", user).model_dump(exclude={"notices"})


def test_a_link_is_followed_and_a_strangers_file_is_never_quoted(tmp_path):
    root = write(tmp_path / "root", {"config/ours.toml": SAMPLE, "../theirs.toml": "walrus = 1"})
    link = root / "ridgeline.toml"
    link.symlink_to("config/ours.toml")
    assert load_settings(root).tiers.default == "private_sensitive"
    link.unlink()
    link.symlink_to("../theirs.toml")
    with pytest.raises(BadInputError, match="no settings file") as refused:
        load_settings(root)
    assert "walrus" not in str(refused.value)
    write(tmp_path, {"theirs.toml": SAMPLE})
    assert load_settings(root).tiers.default == "private_sensitive"


@pytest.mark.parametrize("rule", ['do_not_extract = "hr/pay.md"', 'private_sensitive = "hr/p*"'])
def test_naming_a_subfolder_does_not_get_around_the_tiers_above_it(open_project, tmp_path, rule):
    inner = open_project({"pay.md": "salary bands\n", "leave.md": "salary during leave\n"}, name="top/hr")
    assert len(inner.query("salary").pointers) == 2
    write(tmp_path / "top", {"ridgeline.toml": f"[tiers]\n{rule}\n"})
    assert [pointer.path for pointer in inner.query("salary").pointers] == ["leave.md"]


def test_a_pasted_full_path_is_read_from_the_root(load, tmp_path, scratch_home):
    assert "/hr" in load(f'[tiers]\ndo_not_extract = "{tmp_path}/hr/**"').tiers.do_not_extract
    load(user='[tiers]\ndo_not_extract = "~/clients/**"')
    assert "**" in load_settings(scratch_home / "clients" / "acme").tiers.do_not_extract
    assert "**" not in load_settings(scratch_home / "hobby").tiers.do_not_extract


def test_the_stamp_follows_both_files(tmp_path):
    stamps = [settings_stamp(tmp_path)]
    for folder in (tmp_path, user_settings_file().parent):
        for text in ("", SAMPLE):
            write(folder, {"ridgeline.toml": text})
            stamps.append(settings_stamp(tmp_path))
    assert len(set(stamps)) == 5
    assert settings_stamp(tmp_path) == stamps[-1]
