"""`impact --tests` in several ecosystems: each change picks the tests that might reach it, and no others."""

import pytest

from support.trees import git, repository, write


def python_test(imports, body="pass", takes=""):
    return f"{imports}\n\n\ndef test_it({takes}):\n    {body}\n"


def script_test(imports, body=""):
    return f"{imports}\ntest('it', () => {{\n  {body}\n}});\n"


PYTHON = {
    "pyproject.toml": "[project]\nname = 'inn'\n",
    "conftest.py": "pytest_plugins = ['tests.plugins.guests']\n",
    "inn/__init__.py": "",
    "inn/rooms/__init__.py": "from .price import nightly as rate\n",
    "inn/rooms/price.py": "def nightly():\n    return 80\n\n\ndef spare():\n    return 81\n",
    "inn/menu.py": "def dishes():\n    return open('inn/menu.csv').read()\n",
    "inn/menu.csv": "soup,4\n",
    "inn/mail.py": "def letter(kind):\n    return open(f'inn/letters/{kind}.txt').read()\n",
    "inn/letters/welcome.txt": "Welcome\n",
    "inn/guests.py": "def first_guest():\n    return 'Ada'\n",
    "inn/clock.py": "def freeze_clock():\n    return 0\n",
    "inn/bank.py": f"TOKEN = 'ghp_{'aB3x' * 9}'\n\n\ndef pay():\n    return 1\n",
    "inn/views.py": "from inn.guests import first_guest\n\n\n@route('/')\ndef home():\n    return first_guest()\n",
    "inn/actions.py": "def do_clean():\n    return 5\n",
    "inn/act.py": "from inn import actions\n\n\ndef act(name):\n    return getattr(actions, 'do_' + name)()\n",
    "inn/logo.png": b"\x89PNG\0one",
    "docs/guide.md": "# Guide\n",
    "tests/plugins/guests.py": "import pytest\nfrom inn.guests import first_guest\n\n\n"
    "@pytest.fixture\ndef guest():\n    return first_guest()\n",
    "tests/test_price.py": python_test("from inn.rooms import rate", "rate()"),
    "tests/test_menu.py": python_test("from inn.menu import dishes", "dishes()"),
    "tests/test_mail.py": python_test("from inn.mail import letter", "letter('x')"),
    "tests/test_guest.py": python_test("", takes="guest"),
    "tests/test_bank.py": python_test("from inn import bank", "bank.pay()"),
    "tests/test_act.py": python_test("from inn.act import act", "act('clean')"),
    "tests/test_web.py": python_test("", "client.get('/')", takes="client"),
    "tests/night/conftest.py": "import pytest\nfrom inn.clock import freeze_clock\n\n\n"
    "@pytest.fixture(autouse=True)\ndef frozen():\n    freeze_clock()\n\n\n"
    "def pytest_configure(config):\n    return 7\n",
    "tests/night/test_audit.py": python_test(""),
    "tests/night/samples/day.bin": b"\0one",
    "tests/__snapshots__/test_menu.ambr": "# name: test_it\n",
}
SCRIPTS = {
    "package.json": '{"workspaces": ["libs/*", "site"]}\n',
    "libs/units/package.json": '{\n  "name": "@inn/units",\n  "main": "dist/index.js"\n}\n',
    "libs/units/src/index.ts": "export { default as toMiles } from './miles';\nexport * as heat from './heat';\n",
    "libs/units/src/miles.ts": "export default function fromKm(km: number) {\n  return km * 0.6;\n}\n",
    "libs/units/src/heat.ts": "export function kelvin() {\n  return 273;\n}\n",
    "site/package.json": '{"name": "site"}\n',
    "site/vitest.config.ts": "export default { test: { setupFiles: ['./boot.ts'] } };\n",
    "site/boot.ts": "import { resetStore } from './store';\nbeforeEach(() => {\n  resetStore();\n});\n",
    "site/store.ts": "export function resetStore() {\n  return 1;\n}\n",
    "site/trip.test.ts": script_test("import { toMiles as far } from '@inn/units';", "far(1);"),
    "site/heat.test.ts": script_test("import { heat } from '@inn/units';", "heat.kelvin();"),
    "site/__tests__/helpers.ts": "export function build() {\n  return 1;\n}\n",
    "site/__tests__/built.ts": script_test("import { build } from './helpers';", "build();"),
    "old/package.json": '{\n  "mocha": {\n    "require": ["test/first.js"]\n  }\n}\n',
    "old/jest.config.js": "module.exports = { coveragePathIgnorePatterns: ['old/__mocks__/half.js'] };\n",
    "old/test/first.js": "global.level = 1;\n",
    "old/sum.js": "function add() {\n  return 1;\n}\nfunction sub() {\n  return 2;\n}\n"
    "module.exports = { plus: add, sub };\n",
    "old/half.js": "function halve() {\n  return 1;\n}\nmodule.exports = halve;\n",
    "old/__mocks__/half.js": "module.exports = () => 1;\n",
    "old/sizes.json": '{"small": 1}\n',
    "old/test/sum.test.js": script_test("const { plus } = require('../sum');", "plus();"),
    "old/test/half.test.js": script_test("const by2 = require('../half');", "by2();"),
    "old/test/mocked.test.js": script_test("jest.mock('../half');"),
    "old/test/sizes.test.js": script_test("const sizes = require('../sizes');", "sizes.small;"),
}
COMPILED = {
    "go/go.mod": "module example.org/inn\n",
    "go/key/key.go": 'package key\n\ntype Key struct{}\n\nfunc (k *Key) String() string {\n\treturn "one"\n}\n',
    "go/key/key_test.go": "package key\n\nfunc TestPrint(t *testing.T) {\n\tfmt.Print(&Key{})\n}\n",
    "go/door/door.go": "package door\n\n//go:embed sign.txt\nvar sign string\n\nfunc Open() int {\n\treturn 1\n}\n",
    "go/door/sign.txt": "one\n",
    "go/door/door_test.go": "package door\n\nfunc TestSign(t *testing.T) {\n\tt.Log(sign)\n}\n",
    "go/hall/hall_test.go": 'package hall\n\nimport "example.org/inn/door"\n\n'
    "func TestIn(t *testing.T) {\n\tdoor.Open()\n}\n",
    "java/pom.xml": "<project>1</project>\n",
    "java/src/main/java/Till.java": "class Till {\n  int count() {\n    return 1;\n  }\n}\n",
    "java/src/test/java/TillTest.java": "class TillTest {\n  @Test\n  void counts() {\n"
    "    new Till().count();\n  }\n}\n",
    "java/src/test/java/BellTest.java": "class BellTest {\n  @Test\n  void rings() {}\n}\n",
    "java/src/test/java/TestUtils.java": "class TestUtils {\n  static Till till() {\n    return new Till();\n  }\n}\n",
    "rust/Cargo.toml": "[package]\nname = 'inn'\n",
    "rust/src/lib.rs": "pub mod lamp;\npub mod fan;\npub use lamp::glow as beam;\n",
    "rust/src/lamp.rs": "pub fn glow() -> u8 {\n    1\n}\n",
    "rust/src/fan.rs": "fn spin() -> u8 {\n    1\n}\n\n#[test]\nfn spins() {\n    spin();\n}\n",
    "rust/tests/light.rs": "use inn::lamp::glow as shine;\n\n#[test]\nfn shines() {\n    shine();\n}\n",
    "rust/tests/ray.rs": "#[test]\nfn beams() {\n    inn::beam();\n}\n",
    "ruby/lib/mat.rb": "class Mat\n  def dry?\n    1\n  end\nend\n",
    "ruby/spec/mat_spec.rb": "describe Mat do\n  it 'is dry' do\n    expect(subject).to be_dry\n  end\nend\n",
    "ruby/Gemfile": "gem 'rspec'\n",
    "ruby/spec/spec_helper.rb": "LEVEL = 1\n",
    "ruby/spec/bed_spec.rb": "describe 'bed' do\n  it 'is soft' do\n  end\nend\n",
}
ALL_PYTHON = "price menu mail guest bank act web audit"
CHANGES = {
    "python": [
        ("inn/rooms/price.py", "80", "90", "price"),
        ("inn/rooms/price.py", "81", "91", "price"),
        ("inn/rooms/price.py", "def spare()", "def spare(", "price web"),
        ("inn/rooms/__init__.py", "from", "1 / 0\nfrom", "price web"),
        ("inn/__init__.py", "", "1 / 0\n", ALL_PYTHON),
        ("inn/menu.csv", "4", "5", "menu"),
        ("inn/letters/welcome.txt", "Welcome", "Hello", "mail"),
        ("inn/guests.py", "Ada", "Bo", "guest web"),
        ("inn/clock.py", "0", "1", "audit"),
        ("inn/bank.py", "aB3x", "Zq7k", "bank web"),
        ("inn/actions.py", "5", "6", "act"),
        ("inn/logo.png", b"one", b"two", ALL_PYTHON),
        ("pyproject.toml", "inn", "hotel", ALL_PYTHON),
        ("docs/guide.md", "Guide", "Help", ""),
        ("tests/night/conftest.py", "7", "8", "audit"),
        ("tests/night/samples/day.bin", b"one", b"two", "audit"),
        ("tests/__snapshots__/test_menu.ambr", "name", "title", "menu"),
    ],
    "scripts": [
        ("libs/units/src/miles.ts", "0.6", "0.62", "trip"),
        ("libs/units/src/heat.ts", "273", "274", "heat"),
        ("libs/units/package.json", "dist", "out", "trip heat"),
        ("site/store.ts", "1", "2", "trip heat built"),
        ("site/__tests__/helpers.ts", "1", "2", "built"),
        ("old/test/first.js", "1", "2", "sum half mocked sizes"),
        ("old/sum.js", "1", "3", "sum"),
        ("old/half.js", "1", "3", "half"),
        ("old/__mocks__/half.js", "1", "3", "mocked"),
        ("old/sizes.json", "1", "3", "sizes"),
    ],
    "compiled": [
        ("go/key/key.go", "one", "two", "key"),
        ("go/door/door.go", "1", "2", "hall"),
        ("go/door/sign.txt", "one", "two", "door hall"),
        ("go/go.mod", "\n", "\n\ngo 1.22\n", "key door hall"),
        ("java/src/main/java/Till.java", "1", "2", "Till"),
        ("java/pom.xml", "1", "2", "Till Bell"),
        ("ruby/spec/spec_helper.rb", "1", "2", "bed mat"),
        ("ruby/lib/mat.rb", "1", "2", "mat"),
        ("rust/src/lamp.rs", "1", "2", "light ray"),
        ("rust/src/fan.rs", "1", "2", "fan"),
    ],
}


def short(path):
    name = path.rpartition("/")[2].partition(".")[0]
    return name.removeprefix("test_").removesuffix("_test").removesuffix("_spec").removesuffix("Test")


@pytest.mark.parametrize(("kind", "files"), [("python", PYTHON), ("scripts", SCRIPTS), ("compiled", COMPILED)])
def test_each_change_picks_the_tests_that_might_reach_it(open_project, tmp_path, kind, files):
    repository(tmp_path / "project", files)
    project, wrong = open_project(), []
    for path, old, new, expected in CHANGES[kind]:
        write(project.root, {path: files[path].replace(old, new, 1)})
        picked = project.tests_to_run()
        if sorted(map(short, picked.tests)) != sorted(expected.split()):
            wrong.append((path, new, picked))
        git(project.root, "checkout", "-q", ".")
    assert not wrong, "\n".join(map(str, wrong))


def test_a_wider_choice_says_why(open_project, tmp_path):
    repository(tmp_path / "project", PYTHON)
    broken = PYTHON["inn/menu.py"] + "def (\n"
    write(tmp_path / "project", {"inn/logo.png": b"\x89PNG\0two", "inn/menu.py": broken})
    notes = "\n".join(open_project().tests_to_run().notes)
    assert "inn/logo.png: no test was traced to it" in notes and "inn/menu.py: it could not be parsed" in notes
