"""Checks the ridges of a folder's Python files against `ast`, and prints the median fold ratio.

Usage: python scripts/checks/ridges.py FOLDER. Exits with 1 if a class or a function is lost.
"""

import argparse
import ast
import re
import statistics
import sys
import tokenize
from pathlib import Path

from ridgeline.layers.parsing.code import outline_code
from ridgeline.layers.ridges.file import fold_outline

FEWEST_LINES = 50


def lost_definitions(definitions: list[ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef], ridge: str) -> list[str]:
    """The definitions that have no line in the ridge's text that starts where they do."""
    listed = {int(row[1]): row[2] for row in re.finditer(r"^ *(\d+)(?:-\d+)? (.*)", ridge, re.MULTILINE)}
    lost = []
    for node in definitions:
        start = min(part.lineno for part in (node, *node.decorator_list))
        if not re.search(rf"\b(?:def|class) {re.escape(node.name)}\b", listed.get(start, "")):
            lost.append(f"{node.lineno} {node.name}")
    return lost


def main() -> int:
    """Checks every Python file of the folder, and returns the exit code."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    ratios, total, lost = [], 0, 0
    for path in sorted(folder.rglob("*.py")):
        try:
            with tokenize.open(path) as file:
                text = file.read()
            nodes = ast.walk(ast.parse(text))
        except (OSError, SyntaxError, ValueError) as error:
            print(f"skipped {path}: {error}")
            continue
        definitions = [n for n in nodes if isinstance(n, ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef)]
        ridge = fold_outline(outline_code("python", text), text)
        total += len(definitions)
        for definition in lost_definitions(definitions, ridge.text):
            print(f"lost {path}:{definition}")
            lost += 1
        if len(text.splitlines()) >= FEWEST_LINES:
            ratios.append(ridge.ratio)
    if not ratios:
        parser.error(f"{folder} has no Python file of {FEWEST_LINES} lines or more")
    print(f"{lost} of {total} classes and functions lost")
    print(f"median fold ratio {statistics.median(ratios):.3f} over {len(ratios)} files of {FEWEST_LINES} lines or more")
    return 1 if lost else 0


if __name__ == "__main__":
    sys.exit(main())
