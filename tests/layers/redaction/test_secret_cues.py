"""The forms are model-written, and so are their labels. Every value is made up as the test runs."""

import random
import re
import shlex
import string

import pytest

from ridgeline.layers.redaction import secret_cues
from ridgeline.layers.redaction.redact import MARK, redact, redact_command, redact_output, redact_source

ALPHANUMERIC = string.ascii_letters + string.digits
GENERATED = [
    "".join(random.Random(length).choices(alphabet, k=length))
    for alphabet, length in [(ALPHANUMERIC, 16), (ALPHANUMERIC + "-_", 43), ("0123456789abcdef", 32)]
]
CHOSEN = ["hunter" + "22", "Winter" + "2031!"]

ANY_PASSWORD = [
    "false --password @@",
    '["tool", "--db-password", "@@"]',
    "mysql -u root -p@@ shop",
    "sshpass -p @@ ssh host",
    "redis-cli -h db -a @@ ping",
    "curl -u admin:@@ https://host",
    "curl --user 'admin:@@' https://host",
    "openssl rsa -passin pass:@@",
    "- name: DB_PASSWORD\n  value: @@\n- name: PORT",
    '{"name": "DB_PASSWORD", "value": "@@"}',
    'variable "db_password" {\n  type = string\n  default = "@@"\n}',
    "ENV DB_PASSWORD @@",
    "- OptionName: DBPassword\n  OptionValue: @@",
    'user.setPassword("@@");',
    "CREATE USER app IDENTIFIED BY '@@';",
    "requirepass @@",
    '<add key="SmtpPassword" value="@@" />',
    "<key>Password</key>\n<string>@@</string>",
    "machine host login me password @@",
    "password:\n  @@\n",
    "PGPASSWORD=@@ psql",
]
ANY_GENERATED = [
    "deploy --token @@",
    "git clone https://@@@host/repo.git",
    "ENV API_TOKEN @@",
    "DATADOG_KEY=@@",
    "const key = process.env.API_KEY || '@@';",
    'var jwtSecret = []byte("@@")',
    "TOKEN=${TOKEN:-@@}",
    'if ("@@".equals(token)) {',
    "echo @@ | docker login --password-stdin",
    '# the staging API token\nvalue = "@@"',
    'API_KEYS = [\n    "@@",\n    "@@",\n]',
    "| Stripe secret | @@ |",
    "Use the token for the staging box, which is @@.",
    "https://host/reset/token/@@/confirm",
]
ORDINARY = [
    "'password' => 'required|string|min:8|confirmed',",
    "'password' => 'min:12',",
    "password: '#login-password2',",
    'password: "input[name=password]",',
    'password = "form#signup>.pass-2"',
    "secret: shop-tls-2025",
    'existingSecret: "db-creds-2025"',
    "secretName: @@",
    '"js-tokens": "^4.0.0-beta1",',
    'password: "^(?=.*[0-9]).{8,}$"',
    "Fixed the token refresh in commit @@",
    'token_hash = "@@"; public_key = "@@"',
    "golang.org/x/oauth2 v0.1.0 h1:@@=",
    'SecretKeyFactory.getInstance("PBKDF2WithHmacSHA256")',
    "key = Ed25519PrivateKey.from_private_bytes(raw2)",
    "Use --password to set it, or the --password option, or --password PASSWORD",
    "docker login --password-stdin; docker run -u 1000:1000 -p 8080:80 app; mkdir -p build2",
    "docker run --name mysql -p3306:3306 mysql; mysql -p shop",
    "git clone ssh://git@host/repo.git",
    "const isHfMcpTarget = isStrictHfMcpLogin(url);",
    f"uses: docker/login-action@{GENERATED[2]}{GENERATED[2][:8]}",
    "Callers pass PKCS#8 data",
    "t.pass('instance1 is up')",
]


@pytest.mark.parametrize("form", ANY_PASSWORD + ANY_GENERATED)
def test_a_value_goes_whatever_the_syntax(form):
    for value in GENERATED + CHOSEN if form in ANY_PASSWORD else GENERATED:
        text = form.replace("@@", value)
        assert redact(text) == redact_source(text) == form.replace("@@", MARK)


@pytest.mark.parametrize("form", ORDINARY)
def test_good_code_stays_whole(form):
    for value in GENERATED:
        text = form.replace("@@", value)
        assert redact(text) == redact_source(text) == text


@pytest.mark.parametrize("value", [*GENERATED, *CHOSEN, "sword" + "fish", "it's 2 (long)", "a1;b2&c3"])
@pytest.mark.parametrize("form", ["tool --password @@ -v", "mysql -p@@ shop", "curl -u me:@@ host", "x --password=@@"])
def test_a_command_keeps_one_spelling(form, value):
    spelling = redact_command([word.replace("@@", value) for word in form.split()])
    assert re.sub(f"{MARK}_[0-9a-f]{{6}}", "@@", spelling) == form
    assert redact_command(shlex.split(spelling)) == redact(spelling) == spelling


@pytest.mark.parametrize("line", ["curl -u 'admin:@@' localhost", "mysql -u root -p'@@' shop", 'sshpass -p "@@" true'])
@pytest.mark.parametrize("value", [*CHOSEN, "sword" + "fish"])
def test_a_secret_in_a_nested_shell_line_goes_and_its_receipt_finds_it(line, value):
    words = ["sh", "-c", line.replace("@@", value)]
    spelling = redact_command(words)
    assert re.sub(f"{MARK}_[0-9a-f]{{6}}", "@@", shlex.split(spelling)[2]) == line
    double_quoted = 'sh -c "' + words[2].replace('"', '\\"') + '"'
    for written in (shlex.join(words), double_quoted):
        assert shlex.join(shlex.split(redact(f"run:{written}"))) == f"run:{spelling}"


def test_a_mark_depends_on_the_secret_and_on_a_key_of_this_machine(tmp_path, monkeypatch):
    marks = [redact_command(["tool", "--password", value]) for value in CHOSEN]
    monkeypatch.setenv("RIDGELINE_HOME", str(tmp_path / "elsewhere"))
    assert len({*marks, redact_command(["tool", "--password", CHOSEN[0]])}) == 3


def test_the_texts_own_words_explain_a_value():
    use = "settings:\n  password: candidate42\n"
    assert MARK in redact_source(use)
    assert MARK not in redact_source("candidate42 = ask()\n" + use)


def test_random_values_without_a_cue_are_data_in_a_file_and_hidden_when_stored():
    values = ["".join(random.Random(seed).choices(ALPHANUMERIC, k=24)) for seed in range(8)]
    text = "".join(f'check("{value}")\n' for value in values)
    assert redact_source(text) == text
    assert redact(text) == f'check("{MARK}")\n' * 8
    assert redact_source(text + f'token = "{GENERATED[1]}"') == text + f'token = "{MARK}"'


def test_a_word_with_other_uses_marks_a_long_value():
    assert redact(f"Cookie: session={GENERATED[1]}; theme=dark") == f"Cookie: session={MARK}; theme=dark"


def test_an_argument_that_is_echoed_goes_from_the_output():
    assert redact_output(f"denied: {GENERATED[0]}", ["tool", "--token", GENERATED[0]]) == f"denied: {MARK}"


@pytest.mark.parametrize("line", ["word{}", '  "Winter{}",', "maple{},blue", "user{}"])
@pytest.mark.parametrize("clean", [redact, redact_source])
def test_a_long_list_of_numbered_names_is_not_read_line_by_line_and_a_password_after_it_is_found(clean, line):
    names = "\n".join(map(line.format, range(1000, 1500)))
    secret_cues._read_meanings.cache_clear()
    assert clean(f'{names}\nconnect("root", "Summer2031")') == f'{names}\nconnect("root", "{MARK}")'
    assert secret_cues._read_meanings.cache_info().misses < 50
