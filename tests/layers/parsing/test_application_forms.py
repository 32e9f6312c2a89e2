"""What applications define beyond functions and classes: wrapped functions, handlers, tests and members."""

import pytest

from ridgeline.layers.parsing.documents import read_document
from ridgeline.layers.parsing.languages import language_of, outlined_as
from support.outlines import listed, outline_of

# A file's name, its text, and its symbols.
FORMS = {
    "hooks": (
        "Form.tsx",
        "function Form() {\n  const close = useCallback(() => setOpen(false), []);\n"
        "  const find = useMemo(() => debounce(search), []);\n  const ids = rows.map((row) => { return row.id; });\n"
        "  const timer = setTimeout(() => {}, 1);\n}\n",
        "1-6 function Form; 2-2 function Form.close; 3-3 function Form.find",
    ),
    "wrappers": (
        "a.ts",
        "const Row = memo(forwardRef((props) => null)) as Part;\nmodule.exports.list = guard(auth, async () => {});\n"
        "export default defineEventHandler(() => {});\nclass A {\n  save = debounce(() => {}, 5);\n}\n",
        "1-1 function Row; 2-2 function list; 3-3 function default; 4-6 class A; 5-5 function A.save",
    ),
    "object members": (
        "a.js",
        "const shop = router({\n  list: open.input(z).query(() => 1),\n  half: (n) => n / 2,\n"
        "  db: {\n    port: 1,\n  },\n});\nfunction f() { return { local: 1 }; }\n",
        "1-7 value shop; 2-2 function shop.list; 3-3 function shop.half; 4-6 field shop.db; 5-5 field shop.db.port; "
        "8-8 function f",
    ),
    "routes": (
        "a.js",
        "app.get('/a.json', (q, r) => {});\nrouter.post('/b', check, carts.create);\n"
        "router\n  .route('/c')\n  .get(list)\n  .put(save);\naxios.get('/client', options);\napp.get('env');\n",
        "1-1 block /a.json; 2-2 block /b; 3-6 block /c",
    ),
    "a router under any name": (
        "a.js",
        "const api = express.Router();\napi.post('/b', check, carts.create);\nhttp.post('/c', cart);\n",
        "1-1 value api; 2-2 block /b",
    ),
    "routes as objects": (
        "a.js",
        "app.route({\n  url: '/a',\n  handler,\n});\nuse([{ component: B, path: '/b' }, { path: '/c', size: 1 }]);\n",
        "1-4 block /a; 5-5 block /b; 5-5 field path; 5-5 field size",
    ),
    "commands and computed keys": (
        "a.js",
        "Cypress.Commands.add('visit', () => {});\nconst on = { [ADD]: (n) => { go(n); } };\n",
        "1-1 block visit; 2-2 class on; 2-2 function on.[ADD]",
    ),
    "go routes": (
        "a.go",
        'package a\nfunc f() {\n\tr.GET("/a", a)\n\tm.Handle("PUT /b", h.b)\n\tx := c.Get("/c", q)\n}\n',
        "2-6 function f; 3-3 block f./a; 4-4 block f.PUT /b",
    ),
    "rails routes": (
        "routes.rb",
        "get '/a', to: 'pages#a'\npost '/b' => 'pages#b'\nresources :carts\nget '/c', params: {}\n",
        "1-1 block /a; 2-2 block /b; 3-3 block carts",
    ),
    "a kotest string": ("a.kt", 'class A : StringSpec({\n  "adds" {\n  }\n})\n', "1-4 class A; 2-3 block A.adds"),
    "a script in blade": ("a.blade.php", "@csrf\n<script>\nfunction a() { {{ $b }} }\n</script>\n", "3-3 function a"),
    "handlers": (
        "a.js",
        "io.on('join', (socket) => {\n  socket\n    .on('cart:add', wrap(() => {}))\n"
        "    .on(Events.LEAVE, function bye() {});\n  socket.emit('hello', () => {});\n});\n",
        "1-6 block join; 2-3 block join.cart:add; 4-4 block join.Events.LEAVE; 4-4 function bye",
    ),
    "vitest": (
        "a.test.ts",
        "describe.skip(Cart, () => {\n  function fill() {}\n  it.each([1])(`holds %s`, async (n) => {});\n});\n",
        "1-4 block Cart; 2-2 function fill; 3-3 block Cart.holds %s",
    ),
    "typescript members": (
        "a.ts",
        "enum Size { S, M = 2 }\ninterface Box { size: Size }\nclass A {\n  n = 1;\n"
        "  constructor(private db: Db) { this.n = 2; this.m = 3; }\n}\n",
        "1-1 class Size; 1-1 field Size.S; 1-1 field Size.M; 2-2 class Box; 2-2 field Box.size; 3-6 class A; "
        "4-4 field A.n; 5-5 function A.constructor; 5-5 field A.db; 5-5 field A.m",
    ),
    "flow": (
        "a.js",
        "import typeof X from 'x';\nopaque type Id = string;\ntype P = {| +id: ?Id |};\n"
        "function a(p: ?P): ?Id { return (p: any); }\nexport component Row(id: Id) {}\n",
        "2-2 value Id; 3-3 class P; 3-3 field P.id; 4-4 function a; 5-5 function Row",
    ),
    "python members": (
        "a.py",
        "class A:\n    size: int\n    def __init__(self):\n        self.size = self.rows = 0\n        self.rows = 1\n",
        "1-5 class A; 2-2 field A.size; 3-5 function A.__init__; 4-4 field A.rows",
    ),
    "rails": (
        "a.rb",
        "class A\n  has_many :rows, through: :b\n  attr_reader :x, :y\n  scope :paid, -> { where(paid: 1) }\n"
        "  scope :late, (lambda do\n  end)\nend\n",
        "1-7 class A; 2-2 field A.rows; 3-3 field A.x; 3-3 field A.y; 4-4 function A.paid; 5-6 function A.late",
    ),
    "rspec, sinatra and rake": (
        "a.rb",
        "RSpec.describe Cart do\n  let(:cart) { 1 }\n  it 'adds' do\n  end\nend\nget '/a' do\nend\n"
        "task seed: :env do\nend\n",
        "1-5 block Cart; 2-2 function cart; 3-4 block Cart.adds; 6-7 block /a; 8-9 block seed",
    ),
    "gtest, boost and catch": (
        "a.cc",
        'TEST_F(Box, Opens) {\n}\nBOOST_AUTO_TEST_CASE(shuts) {}\nTEST_CASE("it locks", "[box]") {\n'
        '  SECTION("twice") {\n  }\n}\n',
        "1-2 block Box.Opens; 3-3 block shuts; 4-7 block it locks; 5-6 block it locks.twice",
    ),
    "c members": (
        "a.c",
        "struct box { int w, *h; void (*open)(void); };\nenum { RED };\n",
        "1-1 class box; 1-1 field box.w; 1-1 field box.h; 1-1 field box.open; 2-2 field RED",
    ),
    "branches that each open a block": (
        "a.c",
        "void a(void) {\n#if X\n  if (x) {\n#elif Y\n  if (y) {\n#else\n  {\n#endif\n  }\n}\n"
        "#ifdef W\nint b(long n)\n#else\nint b(int n)\n#endif\n{\n}\n"
        "#if 0\nint old() {\n#endif\n#ifdef W\nint c() {}\n#else\nint d() {}\n#endif\n",
        "1-10 function a; 12-17 function b; 22-22 function c; 24-24 function d",
    ),
    "go": (
        "a.go",
        'package a\ntype A struct { N int }\nfunc TestA(t *T) {\n\tt.Run("empty", func(t *T) {})\n}\n',
        "2-2 class A; 2-2 field A.N; 3-5 function TestA; 4-4 block TestA.empty",
    ),
    "laravel and pest": (
        "a.php",
        "<?php\nRoute::get('/a', [A::class, 'b']);\nit('adds', function () {});\n"
        "enum E { case On; }\nclass A { public $n; }\n",
        "2-2 block /a; 3-3 block adds; 4-4 class E; 4-4 field E.On; 5-5 class A; 5-5 field A.n",
    ),
    "java": ("A.java", "enum A { ON; int n; }", "1-1 class A; 1-1 field A.ON; 1-1 field A.n"),
    "rust": ("a.rs", "enum A { On { n: u8 } }", "1-1 class A; 1-1 field A.On; 1-1 field A.On.n"),
    "c#": (
        "a.cs",
        'app.MapGet("/a", () => 1);\nenum A { On }\n',
        "1-1 block /a; 2-2 class A; 2-2 field A.On",
    ),
    "kotest": (
        "a.kt",
        'class A(val n: Int) : FunSpec({\n  test("adds") {\n  }\n})\n',
        "1-4 class A; 1-1 field A.n; 2-3 block A.adds",
    ),
    "scalatest": (
        "a.scala",
        'class A {\n  test("adds") {}\n  it should "sum" in {}\n}\n',
        "1-4 class A; 2-2 block A.adds; 3-3 block A.sum",
    ),
    "swift": ("a.swift", "enum A {\n  case on, off\n}\n", "1-3 class A; 2-2 field A.on; 2-2 field A.off"),
    "busted": ("a.lua", "it('adds', function()\n  go()\nend)\n", "1-3 block adds"),
}


@pytest.mark.parametrize(("path", "text", "expected"), FORMS.values(), ids=FORMS)
def test_forms(path, text, expected):
    assert listed(path, text) == expected


@pytest.mark.parametrize(
    ("path", "text", "expected"),
    [
        ("a.ts", "export const a = 1;\nconst b = 2, c = 3;\nexport { b };\nexport const { d } = x;", "a b d"),
        ("a.js", "const a = 1;\nconst b = 2;\nmodule.exports = { a };\nexports.c = 3;", "a c"),
        ("a.go", "package a\nconst Max = 1\nvar min = 0\n", "Max"),
        ("a.rs", "pub const MAX: u8 = 1;\nconst MIN: u8 = 0;", "MAX"),
    ],
)
def test_exported_constants(path, text, expected):
    assert [symbol.name for symbol in outline_of(path, text).symbols if symbol.exported] == expected.split()


@pytest.mark.parametrize(
    ("path", "first_line", "language"),
    [
        ("blog.install", "<?php", "php"),
        ("sketch.ino", "", "cpp"),
        ("pkg/BUILD", "", "python"),
        ("config.h.in", "", "cpp"),
        ("bin/build", "#!/usr/bin/env zsh", "bash"),
        ("serve.cgi", "#!/usr/bin/python3.12 -u", "python"),
        ("tool", "#!/usr/bin/env -S npx tsx", "typescript"),
        ("notes", "#! not sure", None),
    ],
)
def test_a_language_that_is_guessed_is_outlined_but_its_edits_are_not_checked(path, first_line, language):
    assert (outlined_as(path, f"{first_line}\n"), language_of(path)) == (language, None)


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        (
            f"![a](data:image/gif;base64,{'R0lG' * 50}) b",
            f"![a](data:image/gif;base64,{'R0lG' * 4}…[200 characters]) b",
        ),
        (
            f'url("data:image/svg+xml,<svg {"x=1 " * 30}></svg>") b',
            'url("data:image/svg+xml,<svg x=1 x=1 x=1…[132 characters]") b',
        ),
        (
            f'<img src="data:image/gif;base64,\n{"R0lG" * 19}\n  {"R0lG" * 19}\n  R0==">\nb',
            f'<img src="data:image/gif;base64,{"R0lG" * 4}…[163 characters]\n\n\n">\nb',
        ),
        ("data:text/plain,short", "data:text/plain,short"),
    ],
)
def test_a_long_data_uri_is_shortened(written, shown):
    assert read_document("a.md", written.encode(), clean=str).text == shown


def test_a_note_that_is_read_as_code_keeps_its_tier_and_dreams():
    note = read_document("a.md", b"---\ntier: do_not_extract\ntrust: dream\n---\nx\n", clean=str, language="python")
    assert (note.front_matter["tier"], note.dreams) == ("do_not_extract", [(1, 5)])
