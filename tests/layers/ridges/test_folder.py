from ridgeline.layers.parsing.code import outline_code
from ridgeline.layers.ridges.folder import fold_folder, rank_files
from ridgeline.layers.text.tokens import count_tokens

SOURCE = "def _hidden(): ...\ndef small(): ...\nclass Big:\n    def method(self): ...\ndef last(): ...\n"
OUTLINE = outline_code("python", SOURCE)
PATHS = ["app.py", "cli.py", "core.py", "models.py"]
EDGES = [("app.py", "models.py", 1.0), ("cli.py", "models.py", 1.0), ("models.py", "core.py", 1.0)]
MANY = [f"package/モジュール{number}.py" for number in range(200)]


def outline_of(_path):
    return OUTLINE, SOURCE


def files(ridge):
    return [line for line in ridge.text.split("\n") if line and not line.startswith((" ", "…"))]


def order(edges=EDGES, focus=None, weights=None):
    ranked = rank_files(dict.fromkeys(PATHS, 1.0) | (weights or {}), iter(edges), focus or {})
    return files(fold_folder(ranked, outline_of, tokens=1000))


def test_what_the_rest_leans_on_comes_first_even_at_two_removes():
    assert order() == ["core.py", "models.py", "app.py", "cli.py"]


def test_use_from_outside_counts_and_use_of_itself_does_not():
    edges = [("elsewhere.py", "cli.py", 1.0), ("core.py", "core.py", 9.0), ("app.py", "models.py", 0.0)]
    assert order(edges) == ["cli.py", "app.py", "core.py", "models.py"]


def test_a_heavier_edge_counts_for_more():
    assert order([("app.py", "cli.py", 1.0), ("app.py", "models.py", 5.0)])[:2] == ["models.py", "cli.py"]


def test_the_focus_outranks_centrality():
    assert order(focus={"cli.py": 0.02, "app.py": 0.01}) == ["cli.py", "app.py", "core.py", "models.py"]


def test_a_weight_scales_a_file_down():
    assert order(weights={"core.py": 0.1})[-1] == "core.py"


def test_a_crowded_map_shows_the_main_definitions_and_reads_only_the_files_shown():
    asked = []
    ridge = fold_folder(MANY, lambda path: asked.append(path) or outline_of(path), tokens=200)
    assert ridge.text.split("\n")[1:4] == ["  2 def small()", "  3-4 class Big", "  5 def last()"]
    assert asked == files(ridge)
    assert ridge.text.endswith(f"… {200 - len(asked)} files omitted")
    assert ridge.source_tokens == len(asked) * count_tokens(SOURCE)


def test_a_roomy_map_shows_more_of_each_file():
    ridge = fold_folder(["a.py"], outline_of, tokens=1000)
    assert [each.qualified for each in ridge.symbols] == [each.qualified for each in OUTLINE.symbols]
    assert ridge.omitted == 0


def test_every_budget_holds():
    for tokens in range(1, 120):
        ridge = fold_folder(MANY, outline_of, tokens=tokens)
        assert 0 < count_tokens(ridge.text) <= tokens
        assert len(files(ridge)) + ridge.omitted == len(MANY)


def test_an_unreadable_file_is_listed_with_a_note_and_its_name_is_escaped():
    ridge = fold_folder(["a\nb.py"], lambda _: None, tokens=100)
    assert (ridge.text, ridge.notes) == (r"a\nb.py", [r"a\nb.py could not be read"])


def test_an_empty_folder_says_so():
    assert fold_folder([], outline_of, tokens=100).notes == ["there are no files to map"]
