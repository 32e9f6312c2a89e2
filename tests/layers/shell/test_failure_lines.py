"""A failure is quoted by the lines that tell of it. The outputs are the real runners', with paths shortened."""

from pathlib import Path

import pytest

from ridgeline.layers.shell.failure_lines import telling_lines

OUTPUTS = Path(__file__).parent / "outputs"
EXPECTED = {
    "pytest": ["FAILED test_cart.py::test_total", "E       assert 4 == 3"],
    "pytest-diff": ["FAILED test_cart.py::test_name", "E       AssertionError: assert 'ABC' == 'ABD'"],
    "unittest": ["FAIL: test_list (test_cart.T.test_list)", "AssertionError: Lists differ: [1, 2, 3] != [1, 2, 4]"],
    "jest": ["● adds the tax", "expect(received).toBe(expected) // Object.is equality; Expected: 3; Received: 4"],
    "jest-throw": ["● throws", "TypeError: Cannot read properties of null (reading 'x')"],
    "vitest": ["FAIL  cart.test.js > adds the tax", "AssertionError: expected 4 to be 3 // Object.is equality"],
    "go": ["--- FAIL: TestTotal (0.00s)", "cart_test.go:3: Total() = 4, want 3"],
    "go-verbose": ["--- FAIL: TestTotal (0.00s)", "cart_test.go:3: Total() = 4, want 3"],
    "cargo": [
        "thread 'adds_tax' (7211) panicked at src/lib.rs:1:24:",
        "assertion `left == right` failed; left: 4; right: 3",
    ],
}


@pytest.mark.parametrize("runner", EXPECTED)
def test_each_runner_is_quoted_by_its_test_and_its_cause(runner):
    lines = [line for line in (OUTPUTS / f"{runner}.txt").read_text("utf-8").splitlines() if line.strip()]
    assert telling_lines(lines, 3) == EXPECTED[runner]


def test_another_program_is_quoted_by_its_errors_or_else_its_end():
    assert telling_lines(["cc -c a.c", "a.c:3:1: error: expected ';'", "done"], 3) == ["a.c:3:1: error: expected ';'"]
    assert telling_lines(["one", "two", "---", "three"], 2) == ["two", "three"]
