import pytest

from ridgeline.layers.perimeter.globs import compile_folder_filter, compile_globs
from ridgeline.vaults.errors import BadInputError

CASES = [
    ("hr/**", "hr/a hr/x/b", "hr x/hr/a hrs/a"),
    ("hr/", "hr/a x/hr/a", "hr x/hr hrs/a"),
    ("hr", "hr hr/a x/hr/a", "hrs shr/a HR"),
    ("/hr", "hr hr/a", "x/hr"),
    ("./src", "src/a.py", "x/src/a.py"),
    (".", "a a/b", ""),
    ("*.pem", "a.pem x/.pem a.pem.pem", "a.pem.txt apem"),
    ("**/x", "x a/b/x a/x/c", "ax xa"),
    ("src/*.py", "src/a.py", "src/x/a.py x/src/a.py"),
    ("a/**/b/c", "a/b/c a/b/b/c a/x/y/b/c/d", "a/b/x/c"),
    ("a*b*c", "abc abcbc aXbXc", "acb a/b/c"),
    ("a?c", "abc", "a/c ac"),
    ("v[0-9]", "v1", "vx"),
    ("a[!x]b", "ayb", "axb a/b"),
    ("app/[id]/page.tsx", "app/[id]/page.tsx", "app/x/page.tsx"),
    ("*.{js,ts}", "a.js a.ts", "a.py"),
    ("{src,lib/{a,b}}/**", "src/x lib/b/x", "lib/c/x"),
    ("src\\net", "src/net/a.py", "src/a.py"),
    ("c++/(x)[", "c++/(x)[", "c/x"),
    ("[z-a]", "[z-a]", "b"),
    ("caf\u00e9/**", "cafe\u0301/a caf\u00e9/a", "cafe/a"),
    (" ", "", "a"),
]


@pytest.mark.parametrize(("glob", "hits", "misses"), CASES)
def test_what_a_glob_matches(glob, hits, misses):
    assert list(filter(compile_globs([glob]), hits.split() + misses.split())) == hits.split()


@pytest.mark.parametrize(("glob", "hits"), [case[:2] for case in CASES if "/" in case[1]])
def test_a_walk_enters_every_folder_with_a_match(glob, hits):
    assert all(compile_folder_filter([glob])(hit.rpartition("/")[0]) for hit in hits.split() if "/" in hit)


def test_a_walk_need_not_enter_the_others():
    assert list(filter(compile_folder_filter(["src/net/**"]), ["src", "src/net/x", "src/ui", "srcs"])) == [
        "src",
        "src/net/x",
    ]


def test_a_folder_matches_only_if_all_in_it_does():
    matches = compile_globs(["a/**", "b/", "c/*.py", "*.log"])
    assert list(filter(matches, ["a/", "b/", "c/", "d/"])) == ["a/", "b/"]


def test_case_can_be_ignored():
    assert compile_globs(["\u00c9quipe/HR"], ignore_case=True)("e\u0301QUIPE/hr/pay.md")


def test_no_globs_match_nothing():
    assert not compile_globs([])("a")


def test_patterns_that_would_backtrack_for_years_end():
    assert not compile_globs(["*a" * 50 + "b"])("a" * 4000)
    assert not compile_globs(["**/a/" * 50 + "b"])("a/" * 2000 + "c")
    with pytest.raises(BadInputError, match="alternatives"):
        compile_globs(["{a,b}" * 50])
