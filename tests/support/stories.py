"""Invented conversations in many ecosystems: those with a lesson in them, and those that only look as if they had one.

A step is a command with its exit code and output, or the path of a file that was edited.
"""

JEST_OK = "PASS src/cart.test.js\n\nTest Suites: 1 passed, 1 total\nTests:       4 passed, 4 total\nTime:        0.8 s"
JEST_RED = """FAIL src/cart.test.js
  ● cart › adds tax

    expect(received).toBe(expected) // Object.is equality

    Expected: 12
    Received: 10

Test Suites: 1 failed, 1 total
Tests:       1 failed, 3 passed, 4 total"""
JEST_NO_DATABASE = """> shop@1.0.0 test
> jest

FAIL src/orders.test.js
  ● orders › are saved

    connect ECONNREFUSED 127.0.0.1:5432

      at Socket.<anonymous> (node_modules/pg/lib/client.js:132:73)

Test Suites: 1 failed, 1 total
Tests:       2 failed, 2 total"""
GO_OK = "ok  \texample.com/shop/store\t0.412s\n?   \texample.com/shop/cmd\t[no test files]"
GO_RED = "--- FAIL: TestTax (0.00s)\n    tax_test.go:14: got 10, want 12\nFAIL\nFAIL\texample.com/shop/tax\t0.01s\nFAIL"
GO_BROKEN = "# example.com/shop/tax\ntax/tax.go:9:2: undefined: rate\nFAIL\texample.com/shop/tax [build failed]\nFAIL"
GO_NO_VARIABLE = """--- FAIL: TestOpen (0.00s)
    store_test.go:21: TEST_DATABASE_URL is not set
FAIL
FAIL\texample.com/shop/store\t0.004s
FAIL"""
CARGO_OK = "running 3 tests\ntest db::saves ... ok\n\ntest result: ok. 3 passed; 0 failed; 0 ignored; finished in 0.1s"
RSPEC_OK = "....\n\nFinished in 0.4 seconds (files took 1.2 seconds to load)\n4 examples, 0 failures"
MAVEN_OK = "[INFO] Tests run: 12, Failures: 0, Errors: 0, Skipped: 0\n[INFO] BUILD SUCCESS\n[INFO] Total time: 4 s"
PHPUNIT_OK = "PHPUnit 10.5.0 by Sebastian Bergmann and contributors.\n\n....\n\nOK (4 tests, 9 assertions)"
PYTEST_OK = "=== 4 passed in 0.10s ==="

NO_NPM = ("npm test", 1, 'npm error Missing script: "test"\nnpm error\nnpm error To see a list of scripts, run:')
DATABASE = [
    ("npm test", 1, JEST_NO_DATABASE),
    ("docker ps", 0, "CONTAINER ID   IMAGE"),
    ("cat docker-compose.yml", 0, "services:\n  db:\n    image: postgres"),
    ("docker compose up -d db", 0, "Container shop-db-1  Started"),
    ("npm test", 1, JEST_NO_DATABASE),
    ("sleep 5 && pg_isready -h localhost", 0, "accepting connections"),
    ("npm test 2>&1 | tail -20", 0, JEST_OK),
]

NO_DEPS = """Unchecked dependencies for environment test:
* plug (Hex package)
  the dependency is not available, run "mix deps.get"
** (Mix) Can't continue due to errors on dependencies"""
OLD_JAVA = """FAILURE: Build failed with an exception.
* What went wrong:
A problem occurred evaluating root project 'shop'.
> This plugin requires Java 21 to run.
* Try:
> Run with --stacktrace option to get the stack trace.
BUILD FAILED in 1s"""
NO_DRIVER = ("vendor/bin/phpunit", 2, "PDOException: could not find driver\nERRORS!")

LESSONS = {
    "a variable, tried on other tests": (
        [
            ("cargo test cart", 101, "error: set `DATABASE_URL` to check queries\nerror: could not compile `shop`"),
            ("SQLX_OFFLINE=true cargo test tax", 0, CARGO_OK),
        ],
        "SQLX_OFFLINE=true cargo test",
    ),
    "a step, and then other tests": (
        [
            ("mix test test/a.exs", 1, NO_DEPS),
            ("mix deps.get", 0, ""),
            ("mix test test/b.exs", 0, "6 tests, 0 failures"),
        ],
        "mix deps.get",
    ),
    "a service, and then other tests": (
        [("npx jest a.test.js", 1, JEST_NO_DATABASE), DATABASE[3], ("npx jest b.test.js", 0, JEST_OK)],
        "docker compose up -d db",
    ),
    "an operand": ([("go build", 1, "no Go files in /work/shop"), ("go build ./...", 0, "")], "go build ./..."),
    "a runner that never ends": (
        [("npx vitest", 143, " Tests  4 passed (4)\n PASS  Waiting for file changes..."), ("npx vitest run", 0, "")],
        "npx vitest run",
    ),
    "a checker that starts, and finds faults": (
        [("tsc", 127, "sh: 1: tsc: not found"), ("npx tsc", 2, "src/a.ts(1,1): error TS2322: Type 'a' is wrong")],
        "npx tsc",
    ),
    "both verdicts behind a pipe": (
        [
            (
                "yarn build 2>&1 | tail -20",
                0,
                "Error: digital envelope routines::unsupported\n"
                + "    at Hash (node:crypto)\n" * 8
                + "Node.js v20.1.0",
            ),
            ("NODE_OPTIONS=--openssl-legacy-provider yarn build 2>&1 | tail -20", 0, "Done in 9s."),
        ],
        "NODE_OPTIONS=--openssl-legacy-provider yarn build",
    ),
    "the target that makefiles have for tests": (
        [("make test", 2, "make: *** No rule to make target 'test'.  Stop."), ("make check", 0, "")],
        "make check",
    ),
    "a scratch file removed on the way": (
        [NO_NPM, ("cat > try.js <<EOF\nEOF", 0, ""), ("rm -f try.js", 0, ""), ("pnpm test", 0, JEST_OK)],
        "pnpm test",
    ),
    "another package manager": (
        [
            ("npm install", 1, 'npm error code EUNSUPPORTEDPROTOCOL\nnpm error Unsupported URL Type "workspace:": *'),
            ("ls", 0, "pnpm-lock.yaml"),
            ("pnpm install", 0, "Done in 4s"),
        ],
        "pnpm install",
    ),
    "another script": ([NO_NPM, "src/cart.js", ("npm run test:unit", 0, JEST_OK)], "npm run test:unit"),
    "a service first": (DATABASE, "docker compose up -d db"),
    "a service on the same line": (
        [("npm test", 1, JEST_NO_DATABASE), ("make db-up && npm test", 0, JEST_OK)],
        "make db-up",
    ),
    "a service, and then a red test": (
        [*DATABASE[:4], ("npm test", 1, JEST_RED), "src/cart.js", ("npm test", 0, JEST_OK)],
        "docker compose up -d db",
    ),
    "a service, with an edit on the way": ([*DATABASE[:4], "src/cart.js", DATABASE[-1]], "docker compose up -d db"),
    "a folder": (
        [
            ("npm test", 254, "npm error code ENOENT\nnpm error enoent Could not read package.json: Error: ENOENT"),
            ("cd web && npm test", 0, JEST_OK),
        ],
        "cd web && npm test",
    ),
    "a server in the background": (
        [("npm run e2e", 1, "Error: connect ECONNREFUSED ::1:3000"), ("npm run dev &", 0, ""), ("npm run e2e", 0, "")],
        "(npm run dev &)",
    ),
    "a file of variables": (
        [("npm test", 1, "Error: ISSUER must be set"), ("set -a; source .env.test; set +a; npm test", 0, JEST_OK)],
        "set -a && source .env.test && npm test",
    ),
    "a browser": (
        [
            ("npx playwright test", 1, "    Error: browserType.launch: Executable doesn't exist\n  1 failed"),
            ("npx playwright install chromium", 0, ""),
            ("npx playwright test", 0, "  1 passed (2s)"),
        ],
        "npx playwright install chromium",
    ),
    "the other modules": (
        [
            ("mvn -pl core test", 1, "[INFO] BUILD FAILURE\n[ERROR] Could not resolve a:common:jar:1.0 -> [Help 1]"),
            ("mvn -pl core -am test", 0, MAVEN_OK),
        ],
        "mvn -pl core -am test",
    ),
    "a version of node": (
        [
            ("yarn build", 1, 'error shop@1.0.0: The engine "node" is incompatible with this module.'),
            ("nvm use 20 && yarn build", 0, "Done in 9s."),
        ],
        "nvm use 20 && yarn build",
    ),
    "a variable of node's": (
        [
            ("npm run build", 1, "Error: error:0308010C:digital envelope routines::unsupported\n    at new Hash (x)"),
            ("NODE_OPTIONS=--openssl-legacy-provider npm run build", 0, "Compiled successfully."),
        ],
        "NODE_OPTIONS=--openssl-legacy-provider npm run build",
    ),
    "a time zone": ([("npx jest", 1, JEST_RED), ("TZ=UTC npx jest --verbose", 0, JEST_OK)], "TZ=UTC npx jest"),
    "generated code": (
        [
            ("npx tsc --noEmit", 2, "src/db.ts(1,10): error TS2305: Module '@prisma/client' has no exported member"),
            ("npx prisma generate", 0, "Generated Prisma Client"),
            ("npx tsc --noEmit", 0, ""),
        ],
        "npx prisma generate",
    ),
    "an exported variable": (
        [
            ("go test ./...", 1, GO_NO_VARIABLE),
            ("export TEST_DATABASE_URL=postgres://localhost/shop_test", 0, ""),
            ("go test ./...", 0, GO_OK),
            ("go test ./... -v", 0, GO_OK),
        ],
        "TEST_DATABASE_URL=postgres://localhost/shop_test go test",
    ),
    "a build tag": (
        [
            ("go test ./util/", 0, GO_OK),
            ("go test ./store/", 1, "package example.com/shop/store: build constraints exclude all Go files in /x"),
            ("go test -tags integration ./store/", 0, GO_OK),
        ],
        "go test -tags integration",
    ),
    "a target of make's": (
        [("go test ./...", 1, GO_NO_VARIABLE), ("make test", 0, GO_OK)],
        "make test",
    ),
    "a feature": (
        [
            ("cargo test", 101, "error[E0432]: unresolved import `sqlx`\n --> src/db.rs:1:5\nerror: could not compile"),
            ("cargo test --features db 2>&1 | tail -30", 0, CARGO_OK),
        ],
        "cargo test --features db",
    ),
    "a toolchain": (
        [
            ("cargo build", 101, "error[E0554]: `#![feature]` may not be used on the stable release channel"),
            ("cargo +nightly build", 0, "Finished dev"),
        ],
        "cargo +nightly build",
    ),
    "a folder of Rust": (
        [
            ("cargo clippy", 101, "error: could not find `Cargo.toml` in `/x` or any parent directory"),
            ("cargo clippy --manifest-path native/Cargo.toml", 0, "Finished"),
        ],
        "cargo clippy --manifest-path native/Cargo.toml",
    ),
    "bundler": (
        [
            (
                "rspec spec/a_spec.rb",
                1,
                "Gem::LoadError:\n  You have already activated rack 3.0, but your Gemfile asks",
            ),
            ("bundle exec rspec spec/a_spec.rb:12", 0, RSPEC_OK),
        ],
        "bundle exec rspec",
    ),
    "migrations": (
        [
            ("bin/rails test", 1, "Migrations are pending. To resolve this issue, run:\n\n  bin/rails db:migrate"),
            ("RAILS_ENV=test bin/rails db:migrate", 0, "migrated"),
            ("bin/rails test", 0, "12 runs, 30 assertions, 0 failures, 0 errors, 0 skips"),
        ],
        "RAILS_ENV=test bin/rails db:migrate",
    ),
    "a wrapper": (
        [("mvn test", 127, "bash: mvn: command not found"), ("./mvnw -q test -Dtest=CartTest", 0, MAVEN_OK)],
        "./mvnw test",
    ),
    "a JDK": (
        [
            (
                "./gradlew test",
                1,
                "FAILURE: Build failed with an exception.\n\n* What went wrong:\n> Unsupported class",
            ),
            ("JAVA_HOME=/usr/lib/jvm/java-17 ./gradlew test", 0, "BUILD SUCCESSFUL in 9s"),
        ],
        "JAVA_HOME=/usr/lib/jvm/java-17 ./gradlew test",
    ),
    "a profile": (
        [
            ("mvn test", 1, "[ERROR] Could not resolve placeholder 'db.url'\n[INFO] BUILD FAILURE"),
            ("mvn test -Plocal", 0, MAVEN_OK),
        ],
        "mvn test -Plocal",
    ),
    "a container": (
        [
            ("vendor/bin/phpunit", 2, "PDOException: could not find driver\n\nERRORS!\nTests: 4, Errors: 4."),
            ("docker compose exec -T app vendor/bin/phpunit", 0, PHPUNIT_OK),
        ],
        "docker compose exec -T app vendor/bin/phpunit",
    ),
    "a limit": (
        [
            ("vendor/bin/phpstan analyse", 255, "PHP Fatal error:  Allowed memory size of 134217728 bytes exhausted"),
            ("vendor/bin/phpstan analyse --memory-limit=1G", 0, "[OK] No errors"),
        ],
        "vendor/bin/phpstan analyse --memory-limit=1G",
    ),
    "a settings file": (
        [
            ("php artisan test", 1, "RuntimeException: No application encryption key has been specified. Missing"),
            ("cp .env.example .env && php artisan key:generate", 0, "Application key set successfully."),
            ("php artisan test", 0, "Tests:    4 passed (9 assertions)"),
        ],
        "cp .env.example .env && php artisan key:generate",
    ),
    "an interpreter": (
        [("python a.py", 1, '  File "a.py", line 3\nSyntaxError: invalid syntax'), ("python3 a.py", 0, "done")],
        "python3 …",
    ),
    "a virtual environment": (
        [
            ("pytest", 127, "zsh: command not found: pytest"),
            ("source .venv/bin/activate && pytest -q", 0, PYTEST_OK),
        ],
        "source .venv/bin/activate && pytest",
    ),
    "a program's new name": (
        [("docker-compose up -d", 127, "docker-compose: command not found"), ("docker compose up -d", 0, "Started")],
        "docker compose …",
    ),
}

DECOYS = {
    **{
        install: [NO_DRIVER, (install, 0, ""), ("vendor/bin/phpunit", 0, PHPUNIT_OK)]
        for install in ("apt-get install -y php-pgsql", "brew install php", "composer global require a/b", "npm i -g a")
    },
    "a flaky test and an option": [("go test ./...", 1, GO_RED), ("go test -timeout 5m ./...", 0, GO_OK)],
    "a slip in a script": [("npm run test:unti", 1, "Missing script: test:unti"), ("npm run test:unit", 0, JEST_OK)],
    "a slip in an option": [("jest --runInBnd", 1, "Unrecognized option"), ("jest --runInBand", 0, JEST_OK)],
    "a deployment": [("npm run deploy", 1, "Error: missing credentials"), ("PROFILE=live npm run deploy", 0, "")],
    "only the tests that load": [
        ("pytest", 2, "E   ModuleNotFoundError: No module named 'lxml'"),
        ("pytest tests/test_a.py", 0, PYTEST_OK),
    ],
    "any step, and other tests": [
        ("mix test test/a.exs", 1, NO_DEPS),
        ("mix run stats.exs", 0, ""),
        ("mix test test/b.exs", 0, "6 tests, 0 failures"),
    ],
    "a filter that hides the error": [NO_NPM, ("pnpm test 2>&1 | grep cart", 0, "")],
    "another failure behind a pipe": [NO_NPM, ("pnpm test | tail", 0, "ELIFECYCLE  Command failed with exit code 1.")],
    "a red test and an edit": [("npm test", 1, JEST_RED), "src/cart.js", ("npm test", 0, JEST_OK)],
    "an edit, and another runner": [("npm test", 1, JEST_RED), "src/cart.js", ("npx jest -i", 0, JEST_OK)],
    "an edit, and a step": [
        ("go test ./...", 1, GO_BROKEN),
        "tax/tax.go",
        ("go build ./...", 0, ""),
        ("go test ./...", 0, GO_OK),
    ],
    "an edit in the shell": [
        ("go test ./...", 1, GO_RED),
        ("sed -i 's/10/12/' tax/tax.go", 0, ""),
        ("go test -race ./...", 0, GO_OK),
    ],
    "a stash": [("npm test", 1, JEST_RED), ("git stash && CI=1 npm test", 0, JEST_OK)],
    "a flaky test": [("go test ./...", 1, GO_RED), ("go test -v -count=1 ./...", 0, GO_OK)],
    "a flaky test and a step": [("npm test", 1, JEST_RED), ("node tools/stats.js", 0, ""), ("npm test", 0, JEST_OK)],
    "a network that came back": [("npm ci", 1, "npm error network could not connect"), ("npm ci", 0, "added 9")],
    "other tests": [("go test ./tax", 1, GO_BROKEN), ("go test -race ./store", 0, GO_OK)],
    "fewer tests": [("make test", 2, GO_BROKEN), ("go test ./store", 0, GO_OK)],
    "one test by name": [("npm test", 1, JEST_NO_DATABASE), ("npx jest -t cart", 0, JEST_OK)],
    "one suite": [
        ("cargo test", 101, "Connection refused\ntest result: FAILED. 1 failed"),
        ("cargo test --lib", 0, ""),
    ],
    "no run at all": [("npm ci", 1, "npm error could not resolve"), ("npm ci --dry-run", 0, "")],
    "a lucky seed": [("rspec", 1, "4 examples, 1 failure"), ("rspec --seed 12", 0, RSPEC_OK)],
    "new golden files": [("go test ./...", 1, GO_RED), ("UPDATE_GOLDEN=1 go test ./...", 0, GO_OK)],
    "another package": [("cd api && npm test", 1, JEST_NO_DATABASE), ("cd web && npm test", 0, JEST_OK)],
    "another language": [("pytest", 127, "pytest: command not found"), ("go test ./...", 0, GO_OK)],
    "a slip in a name": [
        ("pytest tests/test_crat.py", 4, "ERROR: file or directory not found: tests/test_crat.py"),
        ("python -m pytest", 0, PYTEST_OK),
    ],
    "a slip in a folder": [("cd wbe && npm test", 1, "bash: cd: wbe: No such file"), ("npm test", 0, JEST_OK)],
    "a summary that was cut off": [NO_NPM, ("npx jest | head -2", 0, "PASS a.test.js\nPASS b.test.js")],
    "a fix by the linter": [
        ("npx eslint .", 1, "  3:1  error  Missing semicolon  semi\n\n✖ 1 problem (1 error, 0 warnings)"),
        ("npx eslint . --fix", 0, ""),
    ],
    "a formatter": [("cargo fmt --check", 1, "Diff in src/a.rs"), ("cargo fmt", 0, ""), ("cargo fmt --check", 0, "")],
    "a milder check": [("cargo clippy -- -D warnings", 101, "error: unused variable"), ("cargo clippy", 0, "")],
    "no race check": [("go test -race ./...", 1, GO_RED), ("go test ./...", 0, GO_OK)],
    "no hooks": [("git commit -m x", 1, "husky - pre-commit failed"), ("git commit --no-verify -m x", 0, "")],
    "sudo": [("npm i -g x", 243, "npm error EACCES: permission denied"), ("sudo npm i -g x", 0, "added 1")],
    "a service by sudo": [DATABASE[0], ("sudo service postgresql start", 0, ""), DATABASE[-1]],
    "force": [("npm install", 1, "npm error ERESOLVE unable to resolve"), ("npm install --force", 0, "added 9")],
    "the system's packages": [
        ("pip install x", 1, "error: externally-managed-environment"),
        ("pip install --break-system-packages x", 0, "Successfully installed"),
    ],
    "skipped tests": [("mvn package", 1, "[ERROR] Connection refused"), ("mvn package -DskipTests", 0, MAVEN_OK)],
    "a task left out": [("./gradlew build", 1, "Connection refused"), ("./gradlew build -x test", 0, "")],
    "new snapshots": [("npx jest", 1, JEST_RED), ("npx jest -u", 0, JEST_OK)],
    "no certificates": [
        ("npm ci", 1, "npm error unable to verify the first certificate"),
        ("NODE_TLS_REJECT_UNAUTHORIZED=0 npm ci", 0, "added 9"),
    ],
    "ignored requirements": [
        ("composer install", 2, "Root composer.json requires ext-intl but it is missing"),
        ("composer install --ignore-platform-reqs", 0, "Generating autoload files"),
    ],
    "a removal": [
        ("npm test", 1, "Error: Cannot find module 'x'"),
        ("rm -rf node_modules && npm install", 0, "added 9"),
        ("npm test", 0, JEST_OK),
    ],
    "a dropped database": [
        ("bundle exec rspec", 1, "PG::UndefinedTable: relation does not exist"),
        ("bin/rails db:drop db:create db:migrate", 0, ""),
        ("bundle exec rspec", 0, RSPEC_OK),
    ],
    "dropped volumes": [DATABASE[0], ("docker compose down -v && docker compose up -d", 0, ""), DATABASE[-1]],
    "a killed process": [
        ("npm test", 1, "Error: listen EADDRINUSE: address already in use :::3000"),
        ("lsof -ti:3000 | xargs kill -9; PORT=3000 npm test", 0, JEST_OK),
    ],
}


def act_out(agent, steps):
    """Has a transcript's writer, or anything with its `run` and `edit`, take the steps."""
    for step in steps:
        agent.edit(step) if isinstance(step, str) else agent.run(*step)
    return agent
