import pytest

from ridgeline.layers.parsing.approximate import outline_approximately
from ridgeline.layers.parsing.code import outline_code
from ridgeline.layers.parsing.outline import Outline, Symbol
from ridgeline.layers.ridges.file import fold_outline
from ridgeline.layers.text.tokens import count_tokens

SHOP = """\
LIMIT = 3

@dataclass
class Basket:
    @property
    def total(self):
        return sum(self.prices)

    @total.setter
    def total(self, value): ...

    def _rotate_token(self):
        def fresh_secret():
            return 4
        return fresh_secret()

def _helper(): ...

@app.get("/orders")
async def orders(
    user: User,  # who asks
    limit: int = LIMIT,
) -> list[Order]:
    return []
"""


def fold(text, language="python", **options):
    return fold_outline(outline_code(language, text), text, **options)


def names(ridge):
    return [symbol.name for symbol in ridge.symbols]


def test_a_ridge_has_every_definition_and_no_body():
    ridge = fold(SHOP)
    assert ridge.text.split("\n") == [
        "3-15 @dataclass class Basket",
        "  5-7 @property def total(self)",
        "  9-10 @total.setter def total(self, value)",
        "  12-15 def _rotate_token(self)",
        "    13-14 def fresh_secret()",
        "17 def _helper()",
        '19-24 @app.get("/orders") async def orders(user: User, limit: int = LIMIT) -> list[Order]',
    ]
    assert (len(ridge.symbols), ridge.omitted, ridge.notes) == (7, 0, [])
    assert ridge.ratio == round(1 - count_tokens(ridge.text) / count_tokens(SHOP), 4)


def test_arrow_functions_appear_by_name_without_their_bodies():
    text = "export const area = (r: number) => {\n  return r * r;\n};\nclass Form {\n  onSave = () => { send(); };\n}\n"
    ridge = fold(text, "typescript")
    assert names(ridge) == ["area", "Form", "onSave"]
    assert "return" not in ridge.text and "send" not in ridge.text


def test_values_appear_when_there_is_nothing_else():
    assert fold("DEBUG = True\nPORT = 80\n").text == "1 DEBUG = True\n2 PORT = 80"


def test_a_syntax_error_is_a_note_and_the_rest_appears():
    ridge = fold("def before(): ...\n\nx = = 1\n\ndef after(): ...\n")
    assert names(ridge) == ["before", "after"]
    assert "at line 3" in ridge.notes[0]


def test_a_file_without_definitions_gives_its_beginning_and_a_notice():
    ridge = fold("\n" + "key: \x1b[0m\n" * 30, "cobol")
    assert ridge.text.startswith("2 key: \\x1b[0m\n3 key") and ridge.text.endswith("… 20 lines omitted")
    assert "no grammar for cobol" in ridge.notes[0] and "no definitions" in ridge.notes[1]


def test_an_empty_file_says_so():
    ridge = fold("")
    assert (ridge.text, ridge.ratio) == ("(empty)", 0)


def test_a_heading_cannot_forge_a_line_or_steer_the_terminal():
    heading = Symbol("Install", "", "heading", 1, 1, 1, 9, 0, "# Install\x1b[2J\n1 forged")
    assert fold_outline(Outline([heading]), "text").text == r"1-9 # Install\x1b[2J\n1 forged"


def test_a_budget_keeps_outer_and_public_definitions_and_counts_the_rest():
    ridge = fold(SHOP, tokens=45)
    assert names(ridge) == ["Basket", "orders"]
    assert ridge.text.endswith("\n… 5 definitions omitted")


def test_a_budget_that_is_just_enough_omits_nothing():
    whole = fold(SHOP)
    assert fold(SHOP, tokens=whole.tokens) == whole


def test_the_focus_stays_with_all_that_encloses_it():
    assert names(fold(SHOP, tokens=38, focus="fresh secrets")) == ["Basket", "_rotate_token", "fresh_secret"]


def test_a_focus_too_long_for_the_budget_stays_by_name():
    text = f"def other(): ...\ndef rotate({', '.join(f'a{n}' for n in range(99))}): ...\n"
    assert "2 rotate …" in fold(text, tokens=30, focus="rotate").text


@pytest.mark.parametrize(
    "text", [SHOP, "", "日本語" * 500, "".join(f"def 関数{n}(): ...\n" for n in range(40))], ids=len
)
@pytest.mark.parametrize("focus", [None, "total"])
def test_every_budget_holds(text, focus):
    outline = outline_code("python", text)
    total = len(fold_outline(outline, text).symbols)
    for tokens in range(1, 110):
        ridge = fold_outline(outline, text, tokens=tokens, focus=focus)
        assert 0 < count_tokens(ridge.text) == ridge.tokens <= tokens
        assert len(ridge.symbols) + ridge.omitted == total
        assert all(symbol.name in ridge.text for symbol in ridge.symbols)


def test_a_ridge_lists_exported_constants_and_what_holds_a_function_but_no_fields():
    text = "const low = 1;\nexport const shape = z.object({\n  a: 1,\n});\nconst api = make({\n  get: () => 1,\n});\n"
    assert fold_outline(outline_code("typescript", text), text).text.split("\n") == [
        "2-4 export const shape = z.object( …",
        "5-7 const api = make( …",
        "  6 get: () =>",
    ]


def test_a_ridge_says_when_it_leaves_much_uncovered():
    text = "def main(): ...\n" + "print(1)\n" * 39
    ridge = fold_outline(outline_code("python", text), text)
    assert ridge.notes == ["98% of the file is outside these definitions, mostly lines 2-40"]


def test_an_approximate_ridge_says_so():
    text = "message Loaf {\n}\n"
    ridge = fold_outline(outline_approximately(text), text)
    assert (ridge.text, ridge.notes) == ("1-2 message Loaf", ["approximate outline, from indentation and brackets"])
