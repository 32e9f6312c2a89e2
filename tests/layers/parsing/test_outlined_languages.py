"""The languages that are outlined but not checked, and the approximate outline of any other text."""

import pytest

from ridgeline.layers.parsing.approximate import outline_approximately
from ridgeline.layers.parsing.grammars import is_installed
from ridgeline.layers.parsing.languages import COMPONENTS, LANGUAGES, OUTLINED, outlined_as
from support.outlines import listed, outline_of

IN_THE_EXTRA = {"cmake", "dart", "graphql", "groovy", "perl"}

# A file's name, its text, its symbols, and what it calls or uses. Those of the extra read the same without it.
SAMPLES = {
    "CMakeLists.txt": (
        "function(pack name)\n  zip(${name})\nendfunction()\nmacro(flat)\npack(a)\nendmacro()\nset(LEVEL 2)\n",
        "1-3 function pack; 4-6 function flat; 7-7 value LEVEL",
        "pack",
    ),
    "a.css": (
        "a.link:hover {\n  --gap: 1px;\n}\n@keyframes spin {\n}\n",
        "1-3 key .link; 1-3 key a.link:hover; 2-2 field a.link:hover.--gap; 4-5 key spin",
        "",
    ),
    "a.dart": (
        "class Oven {\n  final int heat;\n  Future<void> bake(\n    int minutes,\n  ) async {\n    if (hot) {\n"
        "      wait(minutes);\n    }\n  }\n  bool get hot => heat > 9;\n}\n",
        "1-11 class Oven; 2-2 field Oven.heat; 3-9 function Oven.bake; 10-10 function Oven.hot",
        "wait",
    ),
    "Dockerfile.dev": (
        "FROM node AS build\nARG MODE=dev\nRUN make\n\n# Serves it.\nFROM nginx\nRUN serve\n",
        "1-3 class build; 2-2 value build.MODE; 6-7 key nginx",
        "node",
    ),
    "a.ex": (
        "defmodule Bakery.Oven do\n  @limit 9\n  defstruct [:heat]\n  def bake(x) when x > 0 do\n    Timer.wait(x)\n"
        '  end\n  defp hot?, do: true\n  test "it bakes" do\n  end\nend\n',
        "1-10 class Bakery.Oven; 2-2 value Bakery.Oven.limit; 3-3 field Bakery.Oven.heat; "
        "4-6 function Bakery.Oven.bake; 7-7 function Bakery.Oven.hot?; 8-9 block Bakery.Oven.it bakes",
        "wait",
    ),
    "a.graphql": (
        "type Loaf {\n  type: Flour!\n}\nquery Menu {\n  loaves {\n    type\n  }\n}\n",
        "1-3 class Loaf; 2-2 field Loaf.type; 4-8 function Menu",
        "Flour",
    ),
    "a.groovy": (
        "class Oven {\n  void bake(int n) {\n    wait(n)\n  }\n}\n",
        "1-5 class Oven; 2-4 function Oven.bake",
        "wait",
    ),
    "a.hs": (
        "bake :: Int -> Int\nbake 0 = 0\nbake n = wait n\ndata Loaf = Rye\n",
        "1-3 function bake; 4-4 class Loaf; 4-4 field Loaf.Rye",
        "wait",
    ),
    "a.tf": (
        'variable "size" {\n}\nresource "disk" "main" {\n  gb = var.size\n}\ndata "image" "base" {\n}\n'
        "locals {\n  zone = 1\n}\n",
        "1-2 class var.size; 3-5 class disk.main; 4-4 field disk.main.gb; 6-7 class data.image.base; "
        "9-9 value local.zone",
        "size",
    ),
    "a.json": (
        '{\n  "scripts": {\n    "test:unit": "x"\n  },\n  "rows": [{"id": 1}]\n}\n',
        "2-4 key scripts; 3-3 key scripts.test:unit; 5-5 key rows",
        "",
    ),
    "a.jl": (
        "struct Loaf{T} <: Food\n  grams::T\nend\nfunction bake(x::T) where T\n  wait(x)\nend\nhalf(x) = x / 2\n",
        "1-3 class Loaf; 2-2 field Loaf.grams; 4-6 function bake; 7-7 function half",
        "wait",
    ),
    "Makefile": (
        "CC := cc\n.PHONY: all\nall: lib\n\t$(CC) a.c\n\nlib:\n",
        "1-1 value CC; 3-4 function all; 6-6 function lib",
        "lib",
    ),
    "a.m": (
        "@implementation Oven\n- (void)bake:(int)n at:(int)heat {\n  [self wait:n];\n}\n@end\n",
        "1-5 class Oven; 2-4 function Oven.bake",
        "wait",
    ),
    "a.ml": (
        "module Oven = struct\n  let bake x =\n    let y = 1 in\n    Timer.wait y\nend\n",
        "1-5 class Oven; 2-4 function Oven.bake",
        "wait",
    ),
    "a.pm": (
        "package Bakery::Oven;\nsub bake {\n  rest(1);\n}\npackage Tray;\nsub fill { }\n",
        "1-4 class Bakery.Oven; 2-4 function Bakery.Oven.bake; 5-6 class Tray; 6-6 function Tray.fill",
        "rest",
    ),
    "a.ps1": (
        "function Start-Oven {\n  Wait-Heat\n}\nclass Tray {\n  [void] Fill() { }\n}\n",
        "1-3 function Start-Oven; 4-6 class Tray; 5-5 function Tray.Fill",
        "Wait-Heat",
    ),
    "a.scss": (
        "$gap: 1px;\n@mixin round($r) {\n}\n.card {\n  .title { @include round(1); }\n}\n",
        "1-1 field $gap; 2-3 function round; 4-6 key .card; 5-5 key .title",
        "round",
    ),
    "a.sol": (
        "contract Till {\n  uint total;\n  function pay() public {\n    add();\n  }\n}\n",
        "1-6 class Till; 2-2 field Till.total; 3-5 function Till.pay",
        "add",
    ),
    "a.sql": (
        'CREATE TABLE shop."loaves" (\n  grams int\n);\ncreate view heavy as\nselect * from loaves;\n',
        "1-3 class shop.loaves; 2-2 field shop.loaves.grams; 4-5 class heavy",
        "loaves",
    ),
    "a.toml": (
        "[tool.lint]\nwidth = 9\n\n# Next.\n[[bin]]\n",
        "1-2 key tool.lint; 2-2 key tool.lint.width; 5-5 key bin",
        "",
    ),
    "a.yml": (
        "jobs:\n  steps:\n    - name: Run it\n      run: x\n",
        "1-4 key jobs; 2-4 key jobs.steps; 3-4 key jobs.steps.Run it; 3-3 key jobs.steps.Run it.name; "
        "4-4 key jobs.steps.Run it.run",
        "",
    ),
    "a.zig": (
        'const Oven = struct {\n    fn bake() void {\n        const n = wait();\n    }\n};\ntest "bakes" {}\n',
        "1-5 class Oven; 2-4 function Oven.bake; 6-6 block bakes",
        "wait",
    ),
    "A.vue": (
        '<template>\n  <price-tag @click="save" :n="round(1)" />\n</template>\n<!-- <script>no()</script> -->\n'
        '<script setup lang="ts" generic="T extends A<B>">\nconst save = (n: number) => {}\n</script>\n'
        "<style>\n.tag { top: 0 }\n</style>\n",
        "1-3 block template; 6-6 function save; 8-10 block style; 9-9 field .tag",
        "PriceTag save round",
    ),
    "A.svelte": (
        "<script module>export function load() {}</script>\n<script>\nlet { rows } = $props();\n</script>\n"
        "{#snippet row(item)}\n  <Cell on:click={open}>{round(item)}</Cell>\n{/snippet}\n",
        "1-1 function load; 3-3 value rows; 5-7 function row",
        "Cell open round",
    ),
    "a.astro": (
        "---\nfunction title(n: number) {}\n---\n<Page>{title(1)}</Page>\n<script>\nfunction open() {}\n</script>\n",
        "2-2 function title; 6-6 function open",
        "Page title",
    ),
    "a.html": (
        '<p>é</p><script type="application/json">{"a": 1}</script>\n<a onclick="open(1)">a</a>\n'
        "<SCRIPT>\nfunction open() { go({{ page }}) }\n</SCRIPT>\n",
        "4-4 function open",
        "open go",
    ),
}

APPROXIMATE = {
    "a.proto": (
        "message Loaf {\n  // }\n  repeated int32 grams = 1;\n}\nservice Oven {\n  rpc Bake(Loaf) returns (Loaf);\n}\n",
        "1-4 class Loaf; 3-3 field Loaf.grams; 5-7 class Oven; 6-6 function Oven.Bake",
    ),
    "a.prisma": (
        'model Loaf {\n  id Int @id @default(uuid())\n  type String\n  @@map("}")\n}\n',
        "1-5 class Loaf; 2-2 field Loaf.id; 3-3 field Loaf.type",
    ),
    "a.R": (
        "as.loaf <- function(x,\n    y)\n{\n  z <- 1\n}\nhalf = function(x) x / 2\n",
        "1-5 function as.loaf; 6-6 function half",
    ),
    "a.erl": ("bake(0) ->\n    done;\nbake(N) ->\n    wait(N).\n", "1-4 function bake"),
    "a.clj": ("(defn- bake-all [x]\n  (let [y 1]\n    y))\n", "1-3 function bake-all"),
    "a.elm": ("view : Model -> Html\nview model =\n    text\n", "1-3 function view"),
    "a.pas": ("procedure Bake;\nvar\n  n: Integer;\nbegin\n  Wait;\nend;\n", "1-6 function Bake"),
    "matlab.m": ("function [a, b] = halve(x)\na = x;\nend\n", "1-3 function halve"),
    "a.ini": ("[oven]\nheat = 9\n\n[tray]\n", "1-2 key oven; 2-2 field oven.heat; 4-4 key tray"),
    "a.bats": ('@test "it bakes" {\n  run bake\n}\n', "1-3 block it bakes"),
    "a.feature": ("Feature: Oven\n  Scenario: A loaf\n    Given dough\n", "1-3 block Oven; 2-3 block Oven.A loaf"),
    "a.f90": (
        "module m\ncontains\n  real(8) function area(r)\n    area = r\n  end function\nend module\n",
        "1-6 class m; 3-5 function m.area",
    ),
    "justfile": ('bake heat="9":\n    oven {{heat}}\n', "1-2 function bake"),
    "a.twig": ("{% block menu %}\n<p>a</p>\n{% endblock %}\n", "1-3 function menu"),
}


def test_every_language_has_a_sample():
    assert {outlined_as(path, text) for path, (text, _, _) in SAMPLES.items()} == set(OUTLINED) - set(LANGUAGES)


@pytest.mark.parametrize("path", SAMPLES)
def test_definitions_and_mentions(path):
    text, symbols, mentions = SAMPLES[path]
    language, outline = outlined_as(path, text), outline_of(path, text)
    assert listed(path, text) == symbols
    assert listed(path, text.replace("\n", "\r\n")) == symbols
    if language in COMPONENTS or is_installed(language):
        assert (outline.error_line, outline.approximate) == (None, False)
        assert set(mentions.split()) <= {mention.name for mention in outline.mentions}
    else:
        assert language in IN_THE_EXTRA and outline.approximate


@pytest.mark.parametrize("path", [path for path in SAMPLES if outlined_as(path, SAMPLES[path][0]) in IN_THE_EXTRA])
def test_a_language_of_the_extra_is_outlined_without_its_grammar(path):
    text, expected, _ = SAMPLES[path]
    symbols = outline_approximately(text).symbols
    assert "; ".join(f"{each.start}-{each.end} {each.kind} {each.qualified}" for each in symbols) == expected


@pytest.mark.parametrize("path", APPROXIMATE)
def test_other_text_gets_an_approximate_outline(path):
    text, symbols = APPROXIMATE[path]
    assert listed(path, text) == symbols
    assert outline_of(path, text).approximate


@pytest.mark.parametrize("path", ["NOTICE", "notes.txt"])
def test_sentences_define_nothing(path):
    assert listed(path, "Type the name of the file that you want,\n  and then wait for the answer to come.\n") == ""


def test_a_dialect_that_the_grammar_lacks_is_filled_in():
    text = "CREATE PROC [dbo].[Bake] @n INT\nAS\nBEGIN\n  EXEC wait @n\nEND\nGO\nCREATE TABLE trays (n int);\n"
    assert "1-5 function Bake" in listed("a.sql", text)
    assert outline_of("a.sql", text).approximate
