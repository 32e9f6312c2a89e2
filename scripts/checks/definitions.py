"""How many of the definitions that Universal Ctags lists `read PATH#Name` can show.

    python scripts/checks/definitions.py FOLDER... [--misses]

A definition counts when `read`, given its name alone or with Ctags' scope, returns a passage that holds its line.
Ctags does not read Vue, Svelte or Astro, so it is given their scripts, on the same lines. Terraform needs Ctags 6.1.

Left out, and counted by cause, are tags that define nothing that other code could name. Ctags loses track of scopes
in JavaScript and TypeScript, so there the syntax tree tells. A function always counts, however deeply it is nested.
"""

import argparse
import contextlib
import functools
import json
import os
import re
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tree_sitter import Node, Parser

from ridgeline.layers.answers.read import passages
from ridgeline.layers.answers.targets import Target
from ridgeline.layers.parsing.grammars import grammar_of
from ridgeline.layers.perimeter.admission import Perimeter
from ridgeline.layers.perimeter.release import Released, release
from ridgeline.vaults.errors import BadInputError
from ridgeline.vaults.settings import load_settings

LANGUAGES = "JavaScript,TypeScript,Elixir,Terraform,SQL,CSS,SCSS,Make,PowerShell,Perl,Protobuf,Sh,Go,PHP,Python,CMake"
COMPONENTS = (".vue", ".svelte", ".astro")
SCRIPT = re.compile(r"(<script\b[^>]*>)(.*?)</script>", re.DOTALL)
FUNCTION_KINDS = {"function", "method", "generator", "getter", "setter", "func"}
NOT_DEFINITIONS = {"local", "parameter", "package", "packageName", "namespace", "heredoc", "label", "unknown"}
ANONYMOUS = re.compile(r"anonymous|__anon", re.IGNORECASE)
FUNCTION_NODES = {
    "function_declaration",
    "function_expression",
    "arrow_function",
    "method_definition",
    "generator_function",
    "generator_function_declaration",
}

Tag = dict[str, Any]


def script_of(text: str) -> tuple[str, str]:
    """A component's scripts on their own lines, and the extension that tells Ctags their language."""
    code, extension = "", ".js"
    for script in SCRIPT.finditer(text):
        code += "\n" * (text.count("\n", 0, script.start(2)) - code.count("\n")) + script[2]
        if re.search(r"""lang=["']ts""", script[1]):
            extension = ".ts"
    return code.replace("export default {", "const anonymous = {"), extension  # or Ctags skips Vue's options


def tags_of(root: Path, paths: list[str]) -> Iterator[Tag]:
    """What Ctags finds in the files, each tag with the path of its file in the project."""
    with tempfile.TemporaryDirectory() as scratch:
        given = {str(root / path): path for path in paths if not path.endswith(COMPONENTS)}
        for number, path in enumerate(path for path in paths if path.endswith(COMPONENTS)):
            code, extension = script_of((root / path).read_text("utf-8"))
            copy = Path(scratch, f"{number}{extension}")
            copy.write_text(code, "utf-8")
            given[str(copy)] = path
        options = [f"--languages={LANGUAGES}", "--output-format=json", "--fields=+nKl", "--sort=no", "-f", "-"]
        command = ["ctags", "--options=NONE", *options, "-L", "-"]
        listed = subprocess.run(command, input="\n".join(given), capture_output=True, text=True, check=True)
    for tag in map(json.loads, listed.stdout.split("\n")[:-1]):
        if tag["_type"] == "tag":
            yield tag | {"path": given[tag["path"]]}


@functools.lru_cache(maxsize=1)
def names_in_script(file: Path) -> dict[tuple[int, str], Node]:
    """The first identifier or string with each spelling on each line."""
    text = file.read_text("utf-8", "replace")
    code = script_of(text)[0] if file.suffix in COMPONENTS else text
    language = "tsx" if file.suffix.endswith("x") else "typescript"
    names, pending = {}, [Parser(grammar_of(language)).parse(code.encode()).root_node]
    while pending:
        node = pending.pop()
        pending += node.children
        if node.type.endswith(("identifier", "identifier_pattern", "string_fragment", "number")):
            names[node.start_point[0] + 1, (node.text or b"").decode()] = node
    return names


def cause_to_leave_out(tag: Tag, file: Path) -> str | None:
    """Why a tag is no definition, if it is none."""
    if ANONYMOUS.match(tag["name"]):
        return "anonymous"
    if tag["kind"] in NOT_DEFINITIONS:
        return "local, parameter or package clause"
    if (tag["language"], tag["kind"]) == ("PHP", "alias"):
        return "import or re-export"
    if tag["language"] not in ("JavaScript", "TypeScript"):
        return None
    node = names_in_script(file).get((tag["line"], tag["name"]))
    if node is None:
        return "no such name on the line"
    around = []
    while node is not None:
        around.append(node)
        node = node.parent
    if around[0].type == "shorthand_property_identifier" or any(map(is_import, around[:4])):
        return "import or re-export"
    if tag["kind"] not in FUNCTION_KINDS and any(node.type in FUNCTION_NODES for node in around[2:]):
        return "local, parameter or package clause"
    return None


def is_import(node: Node) -> bool:
    """Whether a node is part of an `import`, or binds the result of `require`."""
    value = node.child_by_field_name("value") if node.type == "variable_declarator" else None
    return node.type == "import_clause" or (value is not None and (value.text or b"").startswith(b"require("))


def can_read(tag: Tag, released: Released) -> bool:
    """Whether `read PATH#Name` shows the tag's line."""
    owner = tag.get("scope", "").rpartition(".")[2]
    for name in (tag["name"], f"{owner}.{tag['name']}"):
        with contextlib.suppress(BadInputError):
            found, _ = passages("project", False, Target(tag["path"], symbol=name), released)
            if any(passage.start <= tag["line"] <= passage.end for passage in found):
                return True
    return False


def check(root: Path, show_misses: bool) -> None:
    """Prints the share for each extension in one project."""
    perimeter = Perimeter(root, load_settings(root))
    admitted = perimeter.scan().admitted
    opened: dict[str, Any] = {}
    totals, found, left_out = Counter[str](), Counter[str](), Counter[str]()
    for tag in tags_of(root, list(admitted)):
        path = tag["path"]
        if path not in opened:
            opened[path] = release(admitted[path], (root / path).read_bytes(), perimeter.default_tier)
        released = opened[path]
        cause = cause_to_leave_out(tag, root / path) if isinstance(released, Released) else "minified or withheld"
        if cause:
            left_out[cause] += 1
            continue
        group = os.path.splitext(path)[1] or os.path.basename(path)
        totals[group] += 1
        if can_read(tag, released):
            found[group] += 1
        elif show_misses:
            print(f"  missed {tag['kind']} {path}:{tag['line']} {tag['name']}: {tag.get('pattern', '')[:80]}")
    print(f"{root.name}: {found.total()} of {totals.total()}, {found.total() / max(totals.total(), 1):.1%}")
    print(f"  left out: {dict(left_out)}")
    for group, total in totals.most_common():
        print(f"  {group:10} {found[group]:5} of {total:5}  {found[group] / total:.1%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--misses", action="store_true", help="list each definition that could not be read")
    arguments = parser.parse_args()
    for folder in arguments.folders:
        check(folder.resolve(), arguments.misses)
