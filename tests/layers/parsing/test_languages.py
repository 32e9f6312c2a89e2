import pytest

from ridgeline.layers.parsing.languages import LANGUAGES, language_of
from support.samples import SAMPLES


def test_every_language_has_a_sample_whose_name_selects_it():
    assert {language_of(name): name for name, _ in SAMPLES.values()} == {
        language: SAMPLES[language][0] for language in LANGUAGES
    }


@pytest.mark.parametrize(
    ("path", "language"),
    [
        ("src/App.TSX", "tsx"),
        ("types/index.d.ts", "typescript"),
        ("include/ring.h", "cpp"),
        ("lib\\tasks\\Rakefile", "ruby"),
        ("home/.bashrc", "bash"),
        ("notes.py/README", None),
        ("go", None),
        (".c", None),
        ("settings.toml", None),
    ],
)
def test_the_file_name_decides(path, language):
    assert language_of(path) == language
