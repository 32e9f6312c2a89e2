import pytest

from ridgeline.layers.memory.texts import give_other_values, sameness, similarity_of


@pytest.mark.parametrize(
    ("one", "other", "conflict"),
    [
        ("staging uses port 7001", "Staging uses port 7002.", True),
        ("the timeout is 30s", "the timeout is 45s", True),
        ("we need Python 3.11", "we need Python 3.12", True),
        ("the offset is 5", "the offset is -5", True),
        ("retry three times", "retry 5 times", True),
        ("the cache is thread-safe", "the cache isn't thread-safe", True),
        ("always run migrations first", "never run migrations first", True),
        ("you can mock the clock", "you cannot mock the clock", True),
        ("the parser has a deadline", "the parser does not have a deadline", True),
        ("the parser has a deadline", "the parser has no deadline", True),
        ("we use Redis", "we no longer use Redis", True),
        ("le cache est actif", "le cache n'est pas actif", True),
        ("端口是7001", "端口是7002", True),
        ("retry three times", "retry 3 times", False),
        ("the limit is 1,000", "the limit is 1000", False),
        ("never use eval", "don't use eval", False),
        ("staging uses port 7001", "production uses port 7002", False),
        ("use tabs", "do not use spaces", False),
        ("Worker 1 is flaky", "Worker 2 is flaky", False),
        ("The package manager is npm", "The package manager is pnpm", True),
        ("The package manager is npm", "The package manager is now `yarn`, not npm", True),
        ("The package manager is npm", "bun is our package manager", True),
        ("Package manager: npm", "Package manager: yarn (since March)", True),
        ("We use npm", "We use pnpm", True),
        ("We use npm", "We use yarn", True),
        ("We use Poetry", "We use uv", True),
        ("We use Maven", "We now use Gradle", True),
        ("We use yarn", "We use Poetry", False),
        ("We use npm", "We also use yarn", False),
        ("Use pip to install dependencies", "Use uv to install dependencies", True),
        ("The default branch is master", "The default branch is main", True),
        ("CI runs on Travis", "CI runs on GitHub Actions", True),
        ("Run the tests with nose", "Run the tests with pytest", True),
        ("Secrets are stored in Vault", "Secrets are stored in the keychain", True),
        ("The settings are in config/app.yml", "The settings are in etc/shop.toml", True),
        ("We deploy to eu-west-1", "We deploy to us-east-1", True),
        ("The cache is enabled", "The cache is disabled", True),
        ("La base est MySQL", "La base est Postgres", True),
        ("The frontend is written in Go", "The backend is written in Go", False),
        ("The API's database is MySQL", "The worker's database is Postgres", False),
        ("Deploys need the VPN", "Deploys need approval", False),
        ("Never log tokens", "Never log passwords", False),
        ("Never push to main", "Never push to release", False),
        ("We use Redis", "We use Docker", False),
        ("Use tabs in Go files", "Use tabs in Makefiles", False),
        ("The build fails on Windows", "The build fails on macOS", False),
        ("Caching is disabled in tests", "Caching is disabled in staging", False),
        ("The parser is slow", "The parser is recursive", False),
        ("Run the tests with pytest", "Run the tests with pytest -x", False),
        ("Redis is the cache", "Redis is the queue", False),
        ("We moved to Postgres", "We moved to Slack", False),
        ("This is a hack", "This is a hot path", False),
        ("Note: restart it", "Note: check logs", False),
    ],
)
def test_conflicts(one, other, conflict):
    a, b = similarity_of(one), similarity_of(other)
    assert ((a.shape == b.shape and a.variant != b.variant) or give_other_values(one, other)) == conflict
    assert sameness(one) != sameness(other)


def test_duplicates_differ_only_in_form():
    assert sameness("Use  the\ncache.") == sameness("use the cache")
    assert sameness("set DEBUG") != sameness("set debug") and sameness("a < b") != sameness("a > b")
