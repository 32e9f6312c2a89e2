import pytest

from ridgeline.layers.parsing.markup import read_front_matter
from ridgeline.vaults.tiers import Tier, note_tier

SHAPES = [
    "---\nKEY: VALUE\n---\nbody\n",
    "---\nKEY:VALUE\n---",
    "\n \n---  \n  KEY :\tVALUE  \n--- \n",
    "---\n'KEY': \"VALUE\" # mind this\n---\n",
    "---\nKEY: VALUE # mind this\n...\n",
    "---\nKEY:\u00a0“VALUE”\n---\n",
    "---\nKEY：VALUE\n---\n",
    '+++\nKEY = "VALUE"\n+++\n',
    "—\nKEY: VALUE\n—\n",
    "---\nKEY: VALUE\n\n# Never closed\n\nSome words.\n",
    "---\ntitle: a: b [\nnot yaml at all\n\nnor this\nKEY: VALUE\n---\n",
    "---\nKEY:\n  - VALUE\n---\n",
    "---\nKEY: [VALUE]\n---\n",
    "---\nKEY: >-\n  VALUE\n---\n",
    "---\nridgeline:\n  KEY: VALUE\n---\n",
    "---\nridgeline: {a: 1, KEY: VALUE}\n---\n",
    "---\nabout: |\n    one\n    ---\n    two\nKEY: VALUE\n---\n",
    "---\nKEY: public\nKEY: VALUE\nKEY: ground\n---\n",
    "<!-- generated -->\n---\nKEY: VALUE\n---\n",
    "# Title\n\n---\nKEY: VALUE\n---\n",
    "---\ntitle: x\n---\n---\nKEY: VALUE\n---\n",
    "KEY: VALUE\n\nNo dashes.\n",
    ":KEY: VALUE\n\nTitle\n=====\n",
    "--- title: x KEY: VALUE date: today --- a file whose lines ended in carriage returns",
]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("key", "value"), [("tier", "DO_NOT_EXTRACT"), ("Tier", "do not extract")])
def test_a_tier_protects_however_it_is_typed(shape, key, value):
    fields = read_front_matter(shape.replace("KEY", key).replace("VALUE", value)).fields
    assert note_tier(None, Tier.SEMI_PRIVATE, fields) is Tier.DO_NOT_EXTRACT


@pytest.mark.parametrize("shape", SHAPES)
def test_a_dream_is_one_however_it_is_typed(shape):
    assert read_front_matter(shape.replace("KEY", "TRUST").replace("VALUE", "Dream")).fields["trust"] == "dream"


def test_fields_and_end():
    text = '\n---\nTitle: "C# and #tags"\nauthor: Ann # who else\nmeta:\n  title: inner\n---\nbody: no\n'
    assert read_front_matter(text) == ({"title": "C# and #tags", "author": "Ann", "meta": ""}, 7)


@pytest.mark.parametrize("rest", ["", "\n---\n\nMore words.\n"])
def test_an_unclosed_block_leaves_the_prose_alone(rest):
    assert read_front_matter(f"---\na: 1\n\n# Title\n\nSome words.\n{rest}") == ({"a": "1"}, 2)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "---\n\nWords between rules.\n\n---\n",
        "# Prices\n\nTier: 2\n",
        "tier: public\n",
        "# Help\n\n```\n---\ntier: private\n---\n```\n",
        "`tier: private`\n",
        "Trust: the dream of every team\n",
    ],
)
def test_what_is_no_front_matter(text):
    assert read_front_matter(text) == ({}, 0)


@pytest.mark.parametrize("above", ["", "\n" * 30, "<!-- a remark -->\n" * 30])
def test_a_block_is_read_however_far_down_it_starts_and_ends(above):
    text = f"{above}---\n" + "tag: a\n" * 30 + "tier: private\n---\nWords.\n"
    assert read_front_matter(text) == ({"tag": "a", "tier": "private"}, above.count("\n") + 33)


def test_the_strictest_tier_wins_among_informal_names():
    assert read_front_matter("---\ntier: secret\ntier: noindex\ntier: gold\n---\n").fields == {"tier": "noindex"}


def test_a_heap_of_tiers_is_taken_for_the_strictest():
    text = "---\n" + "".join(f"tier: t{number}\n" for number in range(100)) + "---\n"
    assert read_front_matter(text).fields == {"tier": "DO_NOT_EXTRACT"}
