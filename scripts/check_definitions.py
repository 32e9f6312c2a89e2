"""How many of the definitions that Universal Ctags lists `read PATH#Name` can show.

    python scripts/check_definitions.py FOLDER... [--misses]

A definition counts when `read` returns a passage that holds its line. Ctags does not read Vue, Svelte or Astro, so it is
given their scripts, on the same lines. Left out are what no other code can name (locals, parameters, members of
anonymous literals) and what only refers to a definition elsewhere (imports); their number is printed.
"""

import argparse
import json
import os
import re
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ridgeline.layers.answers.read import Target, passages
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
IMPORT = re.compile(r"\brequire\(|\bimport\b")

Tag = dict[str, Any]


def script_of(text: str) -> tuple[str, str]:
    """A component's scripts on their own lines, and the extension that tells Ctags their language."""
    code, extension = "", ".js"
    for script in SCRIPT.finditer(text):
        code += "\n" * (text.count("\n", 0, script.start(2)) - code.count("\n")) + script[2]
        if re.search(r"""lang=["']ts""", script[1]):
            extension = ".ts"
    return code, extension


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
    for tag in map(json.loads, listed.stdout.splitlines()):
        if tag["_type"] == "tag":
            yield tag | {"path": given[tag["path"]]}


def is_definition(tag: Tag, line: str) -> bool:
    """Whether code elsewhere could name what the tag marks."""
    if tag["kind"] in NOT_DEFINITIONS or ANONYMOUS.match(tag["name"]):
        return False
    if tag["kind"] in FUNCTION_KINDS:
        return True
    is_local = tag.get("scopeKind") in FUNCTION_KINDS or ANONYMOUS.search(tag.get("scope", ""))
    if tag["language"] in ("JavaScript", "TypeScript"):
        # Ctags gives no scope to the variables of a callback, so those are known by their indentation.
        is_nested = tag["kind"] in ("constant", "variable") and re.match(r"\t\t| {4}", line)
        return not (is_local or is_nested or IMPORT.search(line))
    return not is_local


def can_read(tag: Tag, released: Released) -> bool:
    """Whether `read PATH#Name` shows the tag's line."""
    try:
        found, _ = passages("project", False, Target(tag["path"], symbol=tag["name"]), released)
    except BadInputError:
        return False
    return any(passage.start <= tag["line"] <= passage.end for passage in found)


def check(root: Path, show_misses: bool) -> None:
    """Prints the share for each extension in one project."""
    perimeter = Perimeter(root, load_settings(root))
    admitted = perimeter.scan().admitted
    opened: dict[str, Any] = {}
    totals, found, left_out = Counter[str](), Counter[str](), 0
    for tag in tags_of(root, list(admitted)):
        path = tag["path"]
        if path not in opened:
            released = release(admitted[path], (root / path).read_bytes(), perimeter.default_tier)
            opened[path] = released, (root / path).read_text("utf-8", "replace").split("\n")
        released, lines = opened[path]
        line = lines[tag["line"] - 1]
        if not isinstance(released, Released) or not is_definition(tag, line):
            left_out += 1
            continue
        group = os.path.splitext(path)[1] or os.path.basename(path)
        totals[group] += 1
        if can_read(tag, released):
            found[group] += 1
        elif show_misses:
            print(f"  missed {tag['kind']} {path}:{tag['line']} {tag['name']}: {line.strip()[:80]}")
    print(f"{root.name}: {found.total()} of {totals.total()}; {left_out} tags left out")
    for group, total in totals.most_common():
        print(f"  {group:10} {found[group]:5} of {total:5}  {found[group] / total:.1%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--misses", action="store_true", help="list each definition that could not be read")
    arguments = parser.parse_args()
    for folder in arguments.folders:
        check(folder.resolve(), arguments.misses)
