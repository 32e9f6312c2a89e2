import pytest

from ridgeline.vaults.tiers import Tier, holds_secrets, is_shown, note_tier, tier_named

PUBLIC, SEMI, PRIVATE, NEVER = sorted(Tier)

SECRET = """
    .env .env.local api/.ENV.production .envrc prod.env .envs/local/django tls/server.key a.pem id_rsa id_ed25519_work
    .ssh/config .aws/credentials .netrc .npmrc credentials.json config/secrets.yml secrets.prod.yaml terraform.tfstate
    client_secret_123.apps.example.com.json service-account.json deploy/secrets/db.yaml Secrets/token
    .docker/config.json secrets/prod.tfvars secrets/db.txt .env.example.local .ssh/config.example
"""
ORDINARY = """
    secret_santa.py docs/secrets-policy.md secrets.py pkg/secrets/store.go docs/secrets/rotation.md credentials.py
    environment.yml src/env.ts keyboard.py id_rsa.pub id_rsa_test.go chart/serviceaccount.yaml nosecrets/a.json
    .env.example api/.env.local.sample example.env secrets.example.yml modules/secrets/main.tf lib/secrets/vault.ex
"""


@pytest.mark.parametrize("path", SECRET.split())
def test_names_that_hold_secrets(path):
    assert holds_secrets(path)


@pytest.mark.parametrize("path", ORDINARY.split())
def test_names_that_only_speak_of_them(path):
    assert not holds_secrets(path)


def test_tiers_are_named_loosely_but_not_guessed():
    names = ["Public", "semi-private", " private sensitive ", "DO_NOT_EXTRACT", "private", ""]
    assert [tier_named(name) for name in names] == [PUBLIC, SEMI, PRIVATE, NEVER, None, None]


@pytest.mark.parametrize(
    ("by_path", "default", "said", "expected"),
    [
        (None, SEMI, None, SEMI),
        (None, PUBLIC, None, PUBLIC),
        (PUBLIC, PRIVATE, None, PUBLIC),
        (None, SEMI, "public", PUBLIC),
        (None, PRIVATE, "public", PRIVATE),
        (None, NEVER, "private", NEVER),
        (PRIVATE, SEMI, "public", PRIVATE),
        (PUBLIC, SEMI, "do-not-extract", NEVER),
        (PUBLIC, PRIVATE, "semi private", SEMI),
    ],
)
def test_the_strictest_rule_wins(by_path, default, said, expected):
    assert note_tier(by_path, default, {"tier": said} if said else {"title": "private"}) is expected


@pytest.mark.parametrize(
    ("expected", "values"),
    [
        (NEVER, ["do-not-extrat", "don't extract", "noindex", "Do not extract this", "private, do not extract"]),
        (PRIVATE, ["private", "secret", "Top Secret", "privte", "[confidential]", "privé", "private_sensitve"]),
        (SEMI, ["semi-privat", '"SEMI_PRIVATE" # not secret']),
        (PUBLIC, ["2", "enterprise", "premium", "free", "gold", "standard", "secondary", "primary", ""]),
    ],
)
def test_a_near_miss_fails_safe_and_an_unrelated_word_is_ignored(expected, values):
    assert {value: note_tier(None, PUBLIC, {"Tier": value}) for value in values} == dict.fromkeys(values, expected)


def test_a_reply_shows_one_tier_more_when_private_and_one_less_when_public():
    assert [tier for tier in Tier if is_shown(tier, public=True)] == [Tier.PUBLIC]
    assert [tier for tier in Tier if is_shown(tier)] == [Tier.PUBLIC, Tier.SEMI_PRIVATE]
    assert [tier for tier in Tier if not is_shown(tier, private=True)] == [Tier.DO_NOT_EXTRACT]
