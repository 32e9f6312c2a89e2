import random

import pytest

from ridgeline.guards.edit.check import check_content, check_words
from ridgeline.layers.parsing.languages import LANGUAGES, language_of
from support.trees import commit, git, write

SOUND = {
    "a.py": "def f(x):\n    return g(x)\n",
    "a.js": "function f(x) {\n  return g(x);\n}\n",
    "a.ts": "function f(x: number) {\n  return g(x);\n}\n",
    "a.tsx": "function f(x: number) {\n  return <b>{g(x)}</b>;\n}\n",
    "a.go": "package a\nfunc f(x int) int {\n\treturn g(x)\n}\n",
    "a.rs": "fn f(x: u8) -> u8 {\n    g(x)\n}\n",
    "A.java": "class A {\n  int f(int x) { return g(x); }\n}\n",
    "a.c": "int f(int x) {\n  return g(x);\n}\n",
    "a.cpp": "int f(int x) {\n  return g(x);\n}\n",
    "A.cs": "class A {\n  int F(int x) { return g(x); }\n}\n",
    "a.rb": "def f(x)\n  g(x)\nend\n",
    "a.php": "<?php\nfunction f($x) {\n  return g(x);\n}\n",
    "a.kt": "fun f(x: Int): Int {\n    return g(x)\n}\n",
    "a.swift": "func f(x: Int) -> Int {\n    return g(x)\n}\n",
    "a.scala": "object A {\n  def f(x: Int): Int = g(x)\n}\n",
    "a.lua": "function f(x)\n  return g(x)\nend\n",
    "a.sh": "g() {\n  echo $(x)\n}\n",
}
WORKING = "class A(Base):\n    def close(self):\n        self.file.close()\n"
PY_TEST = "def test_a():\n    found = f()\n    assert found == 1\n"
JS_TEST = (
    "describe('f', () => {\n  it('adds', () => {\n    const found = f();\n    expect(found).toBe(1);\n  });\n});\n"
)


def rules(path, new, old="", banned=()):
    return [finding.rule for finding in check_content(path, old.encode(), new.encode(), banned)]


def test_the_samples_cover_every_language():
    assert set(map(language_of, SOUND)) == set(LANGUAGES)


@pytest.mark.parametrize("path", SOUND)
def test_a_syntax_error_is_refused_only_when_the_edit_adds_it(path):
    sound = SOUND[path]
    broken = "(x".join(sound.rsplit("(x)", 1))
    assert (rules(path, sound), rules(path, sound, broken)) == ([], [])
    assert rules(path, broken, sound) == rules(path, broken) == ["syntax"]
    assert rules(path, f"{broken}\n", broken) == []


@pytest.mark.parametrize("path", SOUND)
def test_a_banned_word_is_found_in_every_language(path):
    named = SOUND[path].replace("g(", "fireNeurons(")
    assert rules(path, named, banned=["Neuron"]) == ["banned-word"]
    assert rules(path, f"{named}\n", named, ["neuron"]) == []


@pytest.mark.parametrize(
    ("path", "text", "rule"),
    [
        ("a.py", "def f():\nreturn 1\n", "syntax"),
        ("a.py", "print 'old'\n", "syntax"),
        ("a.py", "x = f'{a'\n", "syntax"),
        ("a.py", "def f():\n    x = 1\n      y = f'{x}'\n", "syntax"),
        ("a.c", "int f(void) {\n  int x = 1\n  return x;\n}\n", "syntax"),
        ("a.c", "int f(void) { int x = ; return x; }\n", "syntax"),
        ("a.cpp", "int f() {\n  int x = g(1)\n  return x;\n}\n", "syntax"),
        ("a.py", "def f():\n    pass\n", "stub"),
        ("a.py", 'async def f():\n    """Does it."""\n    ...\n', "stub"),
        ("a.py", 'def f():\n    """Does it."""\n', "stub"),
        ("a.py", "class A:\n    def f(self):\n        raise NotImplementedError\n", "stub"),
        ("a.py", 'class A(B):\n    def f(self):\n        """Saves."""\n        raise NotImplementedError\n', "stub"),
        ("a.py", "class BaseA:\n    def f(self):\n        return None  # TODO\n", "stub"),
        ("a.py", "@app.route('/')\ndef f():\n    pass\n", "stub"),
        ("test_a.py", "def test_a():\n    pass\n", "stub"),
        ("a.js", "function f(a) {}\n", "stub"),
        ("a.js", "const f = () => { throw new Error('Not implemented'); };\n", "stub"),
        ("a.ts", "class A {\n  f(): number {\n    // TODO\n    return 0;\n  }\n}\n", "stub"),
        ("a.rs", "fn f() -> u8 { todo!() }\n", "stub"),
        ("a.go", 'package a\nfunc f() { panic("not implemented") }\n', "stub"),
        ("A.cs", "class A { int F() { throw new NotImplementedException(); } }\n", "stub"),
        ("a.kt", "fun f(): Int = TODO()\n", "stub"),
        ("a.py", "eval(text)\n", "dangerous-call"),
        ("a.py", "import builtins as b\nb.exec(text)\n", "dangerous-call"),
        ("a.py", "from os import system as go\ngo(text)\n", "dangerous-call"),
        ("a.py", "run(text, shell = True)\n", "dangerous-call"),
        ("a.js", "window.eval(text);\n", "dangerous-call"),
        ("a.ts", "const f = new Function(text);\n", "dangerous-call"),
        ("a.ts", "import { exec as go } from 'node:child_process';\ngo(text);\n", "dangerous-call"),
        ("a.js", "const cp = require('child_process');\ncp.exec(text);\n", "dangerous-call"),
        ("a.js", "spawn(text, { shell: true });\n", "dangerous-call"),
    ],
)
def test_what_is_refused_in_new_code_is_left_alone_in_old(path, text, rule):
    assert rules(path, text) == [rule]
    assert rules(path, f"\n{text}", text) == []


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.py", "type A[T] = list[T]\nclass B[T = int]:\n    x = f'{a['b']}'\n"),
        ("a.py", "\ufeffx = '\\d'\r\n"),
        ("a.ts", "interface A<in T, out U = 1> {\n  f(): void\n  <V>(v: V): V\n}\n"),
        ("a.cpp", "API_EXPORT int f(T* t) NOEXCEPT {\n  return t->operator[](0);\n}\n"),
        ("a.c", "void f(void) {\n#if A\nif (a) {\n#else\nif (b) {\n#endif\n  c('{', \"(\"); /* [ */\n}\n}\n"),
        ("a.sh", "if ! a=($(b=1 \\\n  c 2>/dev/null)); then\n  cat <<\\END\n{\nEND\nfi\n"),
        ("a.swift", 'func f(@Builder _ b: () -> A) {\n  nonisolated(unsafe) let s = "\\(g("(")) {" // [\n}\n'),
        ("a.swift", 'func f() {\n  done(.success(()), #"a"("#, /\\(/, """\n  {\n  """)\n}\n'),
        ("a.py", "class EmptyReader(Reader):\n    def feed(self):\n        pass\n"),
        ("a.py", "def f():\n    pass  # no-op\n"),
        ("a.js", "function f(a) { /* no-op */ }\n"),
        ("a.min.js", "function e(){}"),
        ("a.js", "// @flow\nconst a: number = 1;\n"),
        ("a.py", "class A:\n    @abc.abstractmethod\n    def f(self): ...\n"),
        ("a.py", "class A(Protocol[T]):\n    def f(self): ...\n"),
        ("a.py", "@overload\ndef f(a: int): ...\n"),
        ("a.py", "@click.group()\ndef cli():\n    pass\n"),
        ("a.py", "class A:\n    def f(self):\n        raise NotImplementedError('subclasses must provide f')\n"),
        ("a.py", "class A:\n    def f(self):\n        pass\nclass B(A):\n    f = g\n"),
        ("a.py", "class Refused(Exception):\n    pass\n"),
        ("a.pyi", "def f(): ...\n"),
        ("tests/test_a.py", "class Fake:\n    def send(self):\n        pass\n"),
        ("a.ts", "abstract class A {\n  abstract f(): void;\n  constructor(private a: B) {}\n}\non('x', () => {});\n"),
        ("a.py", "# eval(x)\nmodel.eval()\nast.literal_eval('exec(x)')\nrun(x, shell=False)\n"),
        ("a.py", "from numexpr import eval\neval(x)\n"),
        ("a.js", "const cp = require('child_process');\n/a/.exec(x);\ndb.exec(x);\ncp.execFile(x);\n"),
        ("notes.md", "def f(:\n"),
    ],
)
def test_sound_code_passes(path, text):
    assert rules(path, text) == []


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.js", 'export * from "./a.json" with { type: "json" };\nexport { a as null };\n'),
        ("a.ts", 'import defer * as a from "a";\nexport type * as b from "b";\n'),
        ("a.ts", 'const m = original<typeof import("./a")>();\nlet a: import("a").B<C>[];\n'),
        ("a.ts", "const A = styled.div<{ a: Set<B>; f: () => void }>`x`;\n"),
        ("a.ts", "interface A { abstract: boolean; b: [symbol: string] }\n"),
        ("a.tsx", 'const a = <a href="/a?b=1&c=2">Q&A & more &amp; {b && c}</a>;\n'),
        ("a.go", "package a\nvar p = new(1 + 2)\n"),
        ("a.go", "package a\ntype A struct{ x int }"),
        ("A.java", "import module java.base;\nclass A { A(B @C ... b) { check(b); super(b); } }\n"),
        ("a.kt", "sealed interface S { data object A : S }\nclass B { val x = 1 }\n"),
        ("a.kt", "fun f() {\n    dynamic.close()\n}\n"),
        ("a.kt", 'context(l: L)\nfun f() = when (x) {\n    is Int if x > 0 -> $$"a"\n}\n'),
        ("a.rs", 'unsafe extern "C" { safe fn g(); }\nfn f() { let S { #[cfg(a)] x } = try!(g()); }\n'),
    ],
)
def test_what_a_grammar_cannot_read_passes_and_hides_no_error(path, text):
    assert rules(path, text) == []
    assert rules(path, f"{text}\n)\n", text) == ["syntax"]


def test_code_may_not_turn_binary():
    assert (rules("a.ts", "a\0", "a"), rules("a.ts", "a\0")) == (["syntax"], [])


def test_an_edit_adds_a_call_by_count_and_by_place():
    old = "def f(x):\n    return eval(x)\n\ndef g(x):\n    return x\n"
    assert rules("a.py", old.replace("def f", "def renamed"), old) == []
    assert rules("a.py", old.replace("eval(x)", "eval(x) + eval(x)"), old) == ["dangerous-call"]
    assert rules("a.py", old.replace("eval(x)", "1").replace("return x", "return eval(x)"), old) == ["dangerous-call"]


def test_a_body_that_is_taken_out_is_a_stub_whatever_its_name():
    assert rules("a.py", WORKING.replace("self.file.close()", "pass"), WORKING) == ["stub"]
    assert rules("a.py", WORKING.replace("self.file.close()", "pass  # nothing is held open"), WORKING) == []
    assert rules("a.js", "const f = () => {};\n", "const f = () => { g(); };\n") == ["stub"]


@pytest.mark.parametrize(
    ("path", "old", "part", "replacement", "gutted"),
    [
        *(
            ("test_a.py", PY_TEST, "assert found == 1", text, True)
            for text in ("pass", "assert True", "# assert found", "assert found == found", "self.assertTrue(True)")
        ),
        ("test_a.py", PY_TEST, "found = f()", "return", True),
        ("test_a.py", PY_TEST, PY_TEST, "def test_b():\n    f()\n", True),
        ("test_a.py", PY_TEST, PY_TEST, "def test_a():\n    pass\n", True),
        ("test_a.py", PY_TEST, "assert found == 1", "check(found)\ndef check(x):\n    print(x)", True),
        ("test_a.py", PY_TEST, "assert found == 1", "one(found)\ndef one(x):\n    assert x == 1", False),
        ("test_a.py", PY_TEST, "assert found == 1", "with pytest.raises(E):\n        g()", False),
        ("test_a.py", PY_TEST, "assert found == 1", "self.assertEqual(found, 1)", False),
        ("test_a.py", PY_TEST, "assert found == 1", "self.inherited_helper(found)", False),
        ("test_a.py", PY_TEST, PY_TEST, "", False),
        ("a.test.js", JS_TEST, "expect(found).toBe(1);", "", True),
        ("a.test.ts", JS_TEST, "expect(found).toBe(1)", "expect(true).toBe(true)", True),
        ("a.test.ts", JS_TEST, "expect(found).toBe(1)", "assert.equal(found, 1)", False),
        ("a.test.js", JS_TEST, "expect(found).toBe(1)", "found.should.equal(1)", False),
    ],
)
def test_a_test_must_keep_an_assertion(path, old, part, replacement, gutted):
    assert rules(path, old.replace(part, replacement), old) == ["gutted-test"] * gutted


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("BLOOD_FLOW = 1", True),
        ("antibodies = 1", True),
        ("bloodFlow = 1", True),
        ("GÈNE = 1", True),
        ("general = organization", False),
        ("x = 'gene'  # organ", False),
    ],
)
def test_banned_words_are_whole_parts_of_identifiers(text, found):
    banned = ["blood flow", "antibody", "gene", "organ"]
    assert rules("a.py", text, banned=[*banned, "--"]) == ["banned-word"] * found
    assert len(check_words("a.py", text.encode(), banned)) == found


def test_mangled_code_never_crashes_the_check():
    chance = random.Random(6)
    for path, text in [*SOUND.items(), ("test_a.py", PY_TEST), ("a.test.js", JS_TEST)] * 8:
        old, new = ("".join(c if chance.random() > 0.06 else chance.choice("({'\n\0é#") for c in text) for _ in "ab")
        assert set(rules(path, new, old, ["x"])) <= {"syntax", "stub", "gutted-test", "banned-word"}


def found_by(project, **fields):
    reply = project.ask(**fields)
    assert reply["code"] == bool(reply["findings"])
    return [(each["path"], each.get("line"), each["rule"]) for each in reply["findings"]]


def test_the_channel_compares_with_the_disk_and_knows_seals_and_settings(guarded):
    project = guarded({"a.py": "eval(x)\n", "rules.md": "one\n", "ridgeline.toml": '[guards]\nbanned_words = "axon"'})
    project.seal("rules.md")
    (project.root / "alias.md").symlink_to("rules.md")
    assert found_by(project, action="edit", path="a.py", content="eval(x)\naxon = 1\n") == [("a.py", 2, "banned-word")]
    assert found_by(project, action="edit", path="alias.md", content="two\n") == [("rules.md", None, "sealed")]
    assert found_by(project, action="edit", path="rules.md", content="one\r\n") == []
    assert project.ask(action="edit", path="../b.py", content="")["code"] == 2
    write(project.root, {"b.js": "let axons;\n"})
    assert found_by(project, action="words") == [("b.js", 1, "banned-word")]


def test_staged_and_committed_changes_are_checked_and_a_move_adds_nothing(guarded):
    project = guarded({"a.py": "eval(x)\n" + "y = 1\n" * 9, "rules.md": "one\n"})
    project.seal("rules.md")
    git(project.root, "switch", "-qc", "work")
    git(project.root, "mv", "a.py", "b.py")
    git(project.root, "rm", "-q", "rules.md")
    write(project.root, {"c d.py": "exec(x)  # ridgeline: allow\neval(x)\n"})
    git(project.root, "add", "-A")
    write(project.root, {"c d.py": "unstaged ("})
    expected = [("c d.py", 2, "dangerous-call"), ("rules.md", None, "sealed")]
    assert found_by(project, action="changes") == expected
    git(project.root, "restore", "c d.py")
    commit(project.root)
    assert (found_by(project, action="changes"), found_by(project, action="changes", since="main")) == ([], expected)
    assert project.ask(action="changes", since="nowhere")["code"] == 2


def test_a_merge_answers_only_for_what_neither_side_had(guarded):
    middle = "y = 1\n" * 9
    project = guarded({"a.py": middle})
    git(project.root, "switch", "-qc", "theirs")
    commit(write(project.root, {"a.py": f"{middle}eval(x)\n", "b.py": "eval(x)\n"}))
    git(project.root, "switch", "-q", "main")
    commit(write(project.root, {"a.py": f"z = 1\n{middle}"}))
    git(project.root, "merge", "--no-commit", "theirs")
    assert found_by(project, action="changes") == []
    git(write(project.root, {"a.py": f"exec(z)\n{middle}eval(x)\n"}), "add", "a.py")
    assert found_by(project, action="changes") == [("a.py", 1, "dangerous-call")]


def test_changes_that_cannot_be_checked_fail_unless_the_first_line_waives_it(guarded):
    project = guarded({})
    large = f"// {'x' * 2_000_000}\n"
    git(write(project.root, {"a.js": large, "b.js": f"// ridgeline: allow\n{large}"}), "add", "-A")
    assert found_by(project, action="changes") == [("a.js", None, "unchecked")]
    write(project.root, {".ridgeline/seals.json": "{"})
    assert "cannot be told what is sealed" in project.ask(action="changes")["error"]
