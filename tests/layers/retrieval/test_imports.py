"""Calls through aliases, barrels and the paths of a tsconfig. Each callee has a namesake that must not be chosen."""

import pytest

from support.trees import write

PRICE = "export function price() {\n  return 1;\n}\n"
FILES = {
    "tsconfig.base.json": '{\n  // Shared.\n  "compilerOptions": {"paths": {"#money/*": ["web/new/*"],}}\n}\n',
    "web/tsconfig.json": '{"extends": "../tsconfig.base"}\n',
    "web/old/sums.ts": PRICE,
    "web/new/sums.ts": PRICE,
    "web/new/round.ts": "export default function round() {\n  return 1;\n}\n",
    "web/new/index.ts": "export * from './sums.js';\nexport * from '../all';\n",
    "web/all.ts": "export * from './new';\nexport { price as cost } from './new';\n"
    "export * as sums from './new/sums';\n",
    "web/src/lib/sums.ts": PRICE,
    "web/renamed.ts": "import { price as net } from './new/sums';\nfunction price() {\n  net();\n}\n",
    "web/barrel.ts": "import { price } from './all';\nfunction use() {\n  price();\n}\n",
    "web/barrel_renamed.ts": "import { cost } from './all';\nfunction use() {\n  cost();\n}\n",
    "web/barrel_module.ts": "import { sums } from './all';\nfunction use() {\n  sums.price();\n}\n",
    "web/namespace.ts": "import * as m from './new';\nfunction use() {\n  m.price();\n}\n",
    "web/default.ts": "import r from './new/round';\nfunction use() {\n  r();\n}\n",
    "web/old/paths.ts": "import { price } from '#money/sums';\nfunction use() {\n  price();\n}\n",
    "web/src/Page.svelte": "<script>\nimport { price } from '$lib/sums';\nfunction use() {\n  price();\n}\n</script>\n",
    "api/a.service.js": "const find = () => {};\nmodule.exports = { find };\n",
    "api/b.service.js": "const find = () => {};\nmodule.exports = { find };\n",
    "api/index.js": "module.exports.users = require('./b.service');\n",
    "app.js": "const { users } = require('./api');\nfunction use() {\n  users.find();\n}\n",
    "pkg/__init__.py": "from .inner import run as start\n",
    "pkg/inner.py": "def run():\n    return 1\n",
    "other.py": "def run():\n    return 2\n\n\nclass Job:\n    launch_all = None\n",
    "main.py": "import pkg as p\n\n\ndef use(job):\n    job.launch_all()\n    p.start()\n",
    "db/variables.tf": 'variable "size" {\n}\n',
    "net/variables.tf": 'variable "size" {\n}\n',
    "db/main.tf": 'module "use" {\n  gb = var.size\n}\n',
}


@pytest.fixture(scope="module")
def project(indexed):
    return indexed(FILES)


def used_in(project, path):
    with project.searcher() as searcher:
        corpus = searcher.corpus
        targets = [each for at in corpus.sources[0].files[path].positions for each in searcher.graph.used_by(at)]
        return [f"{corpus.file(target).path}#{corpus.symbol(target)}" for target in targets]


@pytest.mark.parametrize(
    ("path", "target"),
    [
        ("web/renamed.ts", "web/new/sums.ts#price"),
        ("web/barrel.ts", "web/new/sums.ts#price"),
        ("web/barrel_renamed.ts", "web/new/sums.ts#price"),
        ("web/barrel_module.ts", "web/new/sums.ts#price"),
        ("web/namespace.ts", "web/new/sums.ts#price"),
        ("web/default.ts", "web/new/round.ts#round"),
        ("web/old/paths.ts", "web/new/sums.ts#price"),
        ("web/src/Page.svelte", "web/src/lib/sums.ts#price"),
        ("app.js", "api/b.service.js#find"),
        ("main.py", "pkg/inner.py#run"),
        ("db/main.tf", "db/variables.tf#var.size"),
    ],
)
def test_a_call_leads_to_its_definition(project, path, target):
    assert used_in(project, path) == [target]


def test_a_terraform_reference_means_the_block_of_its_kind_in_its_own_folder(indexed):
    variable = 'variable "disk_size" {\n}\n'
    files = {
        "variables.tf": variable,
        "db/variables.tf": f'{variable}\nvariable "child_only" {{\n}}\n',
        "main.tf": 'module "db" {\n  source = "./db"\n  gb = var.disk_size\n  other = var.child_only\n}\n',
        "disk.tf": 'resource "aws_disk" "this" {\n}\n\nresource "aws_key" "this" {\n}\n',
        "locals.tf": 'locals {\n  zone = "a"\n  tags = {}\n}\n',
        "outputs.tf": 'output "id" {\n  value = [aws_disk.this.id, local.tags, [for v in [] : v.disk_size]]\n}\n',
    }
    project = indexed(files)
    assert used_in(project, "main.tf") == ["variables.tf#var.disk_size"]
    assert used_in(project, "outputs.tf") == ["disk.tf#aws_disk.this", "locals.tf#"]


def test_a_caller_is_found_under_an_alias(project):
    with project.searcher() as searcher:
        corpus, graph = searcher.corpus, searcher.graph
        target = corpus.sources[0].files["web/new/sums.ts"].first
        meanings = graph.meanings("price", graph.mentioning("price")).items()
        callers = {corpus.file(user).path for user, meant in meanings if target in meant}
    assert {"web/renamed.ts", "web/barrel_renamed.ts"} <= callers
    assert "web/src/Page.svelte" not in callers


def test_an_edit_of_the_tsconfig_moves_the_import(indexed):
    project = indexed(FILES)
    assert used_in(project, "web/old/paths.ts") == ["web/new/sums.ts#price"]
    write(project.root, {"tsconfig.base.json": FILES["tsconfig.base.json"].replace("web/new", "web/src/lib")})
    assert used_in(project, "web/old/paths.ts") == ["web/src/lib/sums.ts#price"]
