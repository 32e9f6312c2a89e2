import pytest

from ridgeline.layers.shell.jobs import main_step, read_steps


@pytest.mark.parametrize(
    ("line", "kind", "runner", "targets"),
    [
        ("cd a && DB=1 timeout 60 uv run pytest tests/x.py -v 2>&1 | tail", "test", "uv run pytest", ["tests/x.py"]),
        ("python3 tests/runtests.py --settings a.b auth -v 2", "test", "python3 tests/runtests.py", ["auth"]),
        ("pnpm --filter web test:unit -- src/a.test.ts", "test", "pnpm --filter web test:unit", ["src/a.test.ts"]),
        ("go test -tags integration ./...", "test", "go test", []),
        ("cargo nextest run --features db", "test", "cargo nextest run", []),
        ("bundle exec rspec spec/a_spec.rb:12", "test", "bundle exec rspec", ["spec/a_spec.rb:12"]),
        ("./gradlew :app:test", "test", "./gradlew :app:test", []),
        ("docker compose exec app php artisan test", "test", "docker compose exec app php artisan test", []),
        ("bash -lc 'scripts/run_tests.sh'", "test", "scripts/run_tests.sh", []),
        ("npm run build && npm run lint; echo done", "lint", "npm run lint", []),
        ("npx tsc --noEmit", "types", "npx tsc", []),
        ("pip install pytest", "install", "pip install", ["pytest"]),
        ("timeout -s KILL 60 env -u PYTHONPATH pytest a.py", "test", "pytest", ["a.py"]),
        ("python3.exe -c 'import test'", "run", "python3.exe", ["-"]),
        ("make", "build", "make", []),
        ("docker compose up -d test", "run", "docker compose", ["up", "test"]),
        ("bin/rails db:test:prepare", "run", "bin/rails", ["db:test:prepare"]),
        ("createdb test", "run", "createdb", ["createdb", "test"]),
        ("cat > t.py <<'EOF'\npytest\nEOF\npython3 test_it.py", "run", "python3", ["test_it.py"]),
        ("python -c 'import test'", "run", "python", ["-"]),
    ],
)
def test_a_line_s_job(line, kind, runner, targets):
    step = main_step(read_steps(line))
    assert (step.job.kind, " ".join(step.runner), list(step.job.targets)) == (kind, runner, targets)
