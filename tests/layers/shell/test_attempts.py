"""The one understanding of a shell command: its verdict, its error line, and what supersedes it."""

import pytest

from ridgeline.layers.shell.attempts import read_attempt

RED = "FAILED tests/test_a.py::test_one - assert 1 == 2\n=== 1 failed, 4 passed in 0.10s ==="


@pytest.mark.parametrize(
    "line",
    ["ls tests | grep test", "git commit -m test", "python --version", "pip list", "export A=1", "", "a" * 30000],
)
def test_looking_around_is_no_attempt(line):
    assert read_attempt(line, 1, "error") is None


@pytest.mark.parametrize(
    ("line", "code", "output", "passed", "source"),
    [
        ("pytest", 0, "", True, "exit code"),
        ("pytest", 1, "", False, "exit code"),
        ("pytest", 130, RED, None, ""),
        ("pytest", None, RED, False, "summary"),
        ("set -o pipefail; pytest | tail", 1, "", False, "exit code"),
        ("pytest 2>&1 | tail -5", 0, RED, False, "summary"),
        ("pytest || true", 0, RED, False, "summary"),
        ("pytest; echo $?", 0, "...", None, ""),
        ("for a in 1 2; do pytest; done", 0, "", None, ""),
        ("pytest | grep passed", 1, "", None, ""),
        ("pytest | tail", 0, "\x1b[32m=== 5 passed, 1 warning in 0.1s ===\x1b[0m", True, "summary"),
        ("pytest | tail", 0, "=== 5 deselected in 0.1s ===", None, ""),
        ("pytest -v | head -2", 0, "a.py::one PASSED\na.py::two PASSED", None, ""),
        ("python -m unittest | tail", 0, "Ran 3 tests in 0.1s\n\nOK (skipped=1)", True, "summary"),
        ("python -m unittest | tail", 0, "Ran 0 tests in 0.0s\n\nOK", None, ""),
        ("npm test | tail", 0, "Test Suites: 1 failed, 1 passed\nTests:       4 passed, 4 total", False, "summary"),
        ("npm test | tail", 0, " Test Files  2 passed (2)\n      Tests  9 passed (9)", True, "summary"),
        ("npx mocha | grep passing", 0, "  3 passing (9ms)", None, ""),
        ("go test ./... | tail", 0, "FAIL\tx/a\t0.1s\nok  \tx/b\t0.1s", False, "summary"),
        ("go test ./... | tail", 0, "ok  \tx/a\t(cached)\nok  \tx/b\t0.1s", True, "summary"),
        ("go test ./... | head -2", 0, "ok  \tx/a\t0.1s\nok  \tx/b\t0.1s", None, ""),
        ("go test ./... | grep ok", 0, "ok  \tx/a\t0.1s", None, ""),
        ("cargo test | tail", 0, "test result: ok. 3 passed; 0 failed; 0 ignored", True, "summary"),
        ("cargo test | grep 'test result'", 0, "test result: ok. 3 passed; 0 failed", True, "summary"),
        ("go test ./... | grep -v FAIL", 0, "ok  \tx/a\t0.1s", None, ""),
        ("cargo test x | tail", 0, "test result: ok. 0 passed; 0 failed; 9 filtered out", None, ""),
        ("go test ./... -run X | tail", 0, "ok  \tx/a\t0.1s [no tests to run]", None, ""),
        ("npx vitest run | tail", 0, "      Tests  9 passed (9)\n     Errors  1 error", False, "summary"),
        ("bun test | tail", 0, " 3 pass\n 1 fail", False, "summary"),
        ("deno test | tail", 0, "ok | 3 passed | 0 failed (12ms)", True, "summary"),
        ("npx tsc --noEmit | head", 0, "a.ts(3,1): error TS2322: Type 'x' is wrong", False, "error line"),
        ("rspec | tail", 0, "12 examples, 2 failures", False, "summary"),
        ("rspec | tail", 0, "12 examples, 0 failures, 1 pending", True, "summary"),
        ("mvn test | tail", 0, "[INFO] BUILD SUCCESS", True, "summary"),
        ("vendor/bin/phpunit | tail", 0, "FAILURES!\nTests: 3, Assertions: 4, Failures: 1.", False, "summary"),
        ("python -m pytest | head -50", 0, "/usr/bin/python: No module named pytest", False, "error line"),
    ],
)
def test_the_verdict_and_its_source(line, code, output, passed, source):
    attempt = read_attempt(line, code, output)
    assert (attempt.passed, attempt.source) == (passed, source)


@pytest.mark.parametrize(
    ("output", "error"),
    [
        ("> app@1.0.0 test\n> jest\nsh: 1: jest: not found", "sh: 1: jest: not found"),
        (
            'npm warn old\nnpm error Missing script: "test"\nnpm error A complete log',
            'npm error Missing script: "test"',
        ),
        (
            "[INFO] BUILD FAILURE\n[ERROR] invalid target release: 21\n[ERROR] Re-run",
            "[ERROR] invalid target release: 21",
        ),
        ("  Traceback (most):\n  AttributeError: x\nignored\nbash: y: command not found", "bash: y: command not found"),
        ("E   KeyError: 'DB'\n1 error in 0.1s", "KeyError: 'DB'"),
        ("one\nit broke", "it broke"),
    ],
)
def test_the_error_line(output, error):
    assert read_attempt("make test", 1, output).error == error


@pytest.mark.parametrize(
    ("failed", "output", "later", "supersedes"),
    [
        ("python x.py", "SyntaxError: invalid syntax", "cd /p && A=1 python3 /p/x.py -v", True),
        ("python x.py", "SyntaxError: invalid syntax", "python3 y.py", False),
        ("python test_x.py", "ImportError: a", "pytest test_x.py", True),
        ("pytest", "pytest: command not found", "python3 tests/runtests.py auth", True),
        ("npm test", "no package.json", "cd web && pnpm test", True),
        ("rails db:migrate", "not found", "docker compose exec app bin/rails db:migrate", True),
        ("npm run build", "error", "npm run build && npm test", True),
        ("pytest tests/test_a.py", RED, "python3 tests/runtests.py test_a", True),
        ("pytest tests/test_a.py", RED, "pytest", True),
        ("pytest", RED, "pytest tests/test_a.py::test_one", True),
        ("pytest", RED, "pytest tests/test_b.py", False),
        ("pytest", RED, "pytest -k other", False),
        ("pytest", RED, "go test ./...", False),
        ("pytest", RED, "pytest | head -1", False),
        ("cd a && npm test", "Tests: 1 failed", "cd b && npm test", False),
        ("npm run test:unit", "Tests: 1 failed", "npm run test:e2e", False),
        ("go build ./... | head", "a.go:1:2: undefined: x", "go build ./... | head", True),
        ("go test ./...", "--- FAIL: TestA (0s)\nFAIL\tx/net\t0.1s", "go test ./net", True),
        ("go test ./...", "FAIL\tshop\t0.1s\nFAIL\tshop/net\t0.1s", "go test ./net", False),
        ("go test ./... | tail -2", "FAIL\tx/net\t0.1s\nFAIL", "go test ./net", False),
        ("npm test", "FAIL src/a.test.ts\n  ● adds\nTests: 1 failed", "npx jest src/a.test.ts", True),
        ("npm test", "FAIL src/a.test.ts\n  ● adds\nTests: 1 failed", "npx jest src/a.test.ts -t other", False),
        ("rspec", "3 examples, 1 failure\nrspec ./spec/a_spec.rb:4 # sums", "rspec spec/a_spec.rb", True),
        ("rspec", "3 examples, 1 failure\nrspec ./spec/a_spec.rb:4 # sums", "rspec spec/a_spec.rb:9", False),
        ("ruff check", "Found 1 error.", "flake8", False),
    ],
)
def test_a_failure_stands_until_its_job_is_done_again(failed, output, later, supersedes):
    assert read_attempt(later, 0, "").supersedes(read_attempt(failed, 1, output)) is supersedes


def test_a_run_that_never_started_does_not_hide_a_red_test():
    assert not read_attempt("pytest", 127, "pytest: command not found").supersedes(read_attempt("pytest", 1, RED))
