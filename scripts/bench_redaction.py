#!/usr/bin/env python
"""Measures redaction in both directions, and its speed, beside an earlier revision's.

Usage: scripts/bench_redaction.py REVISION CORPUS... [--show]
Leaks are counted on model-written forms that were listed after the rules were fixed: do not tune the rules on them.
One gap that they showed was mended, a qualified `value` on the next line; before that, 295 values in 6 forms leaked.
Each corpus gives a seeded sample of files. They hold hardly any real secret, so a changed line counts against the
rules; --show prints those lines. REVISION's redaction must be one module, as in c6ed180.
"""

import argparse
import random
import string
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ridgeline.layers.perimeter.redaction import redact

Redact = Callable[[str], str]

FILES_PER_CORPUS, LARGEST_FILE, VALUES_PER_KIND, ROUNDS = 150, 200_000, 10, 3
ALPHANUMERIC = string.ascii_letters + string.digits
GENERATED = [(ALPHANUMERIC, 20), (ALPHANUMERIC + "+/", 40), ("0123456789abcdef", 32), (ALPHANUMERIC + "-_", 64)]

PASSWORD_FORMS = [
    "$pw = ConvertTo-SecureString '@@' -AsPlainText -Force",
    "define('DB_PASSWORD', '@@');",
    'props.put("mail.smtp.password", "@@");',
    "ALTER ROLE app WITH ENCRYPTED PASSWORD '@@';",
    'storePassword "@@"',
    "keytool -list -storepass @@",
    "kubectl create secret generic db --from-literal=password=@@",
    'smtp.login("mailer", "@@")',
    "await page.fill('#password', '@@')",
    '(def db-password "@@")',
    '#define WIFI_PASS "@@"',
    "az login -u me -p @@",
    "I reset the admin password to @@ yesterday",
    '<property name="password">@@</property>',
    "- ParameterKey: DBPassword\n  ParameterValue: @@",
    'DriverManager.getConnection(url, "app", "@@")',
    "htpasswd -b users.db admin @@",
    "user,password\nann,@@",
]
TOKEN_FORMS = [
    'static let apiKey: String = "@@"',
    'config :shop, Mailer, api_key: System.get_env("KEY") || "@@"',
    "ENV.fetch('SIGNING_SECRET') { '@@' }",
    'let token = env::var("TOKEN").unwrap_or("@@".into());',
    '@Value("${billing.secret:@@}")',
    "setx NPM_TOKEN @@",
    "set -gx HONEYCOMB_KEY @@",
    "npm config set //host/:_authToken @@",
    "vault login @@",
    "gh secret set DEPLOY --body @@",
    'req.Header.Add("X-Auth-Token", "@@")',
    "jwt.sign(payload, '@@')",
    'Sys.setenv(CENSUS_KEY = "@@")',
    "client_secret: >-\n  @@",
    '<meta-data android:name="maps.API_KEY"\n    android:value="@@" />',
    "proxy_set_header X-Api-Key @@;",
    "2031-04-02 INFO retrying with token @@ after 401",
    "Your access key:\n\n```\n@@\n```",
    "API_TOKEN ?= @@",
    'hmac.new(b"@@", body, sha256)',
    'client = Algolia("shop", "@@")',
    "Der Schlüssel lautet @@",
]


def earlier_redact(revision: str) -> Redact:
    """The `redact` of a revision of this repository."""
    show = ["git", "show", f"{revision}:layers/perimeter/redaction.py"]
    source = subprocess.run(show, cwd=Path(__file__).parent, capture_output=True, check=True).stdout
    names = {}
    exec(source, names)
    return names["redact"]


def leaks(clean: Redact) -> tuple[int, int, list[str]]:
    """How many made-up values stay, in whole or by half; how many were tried; and the forms that leak most of them."""
    rng, leaked, tried, open_forms = random.Random(1), 0, 0, []
    for form in PASSWORD_FORMS + TOKEN_FORMS:
        values = ["".join(rng.choices(alphabet, k=length)) for alphabet, length in GENERATED * VALUES_PER_KIND]
        if form in PASSWORD_FORMS:
            words = rng.choices(["Maple", "orange", "Falcon", "Winter"], k=VALUES_PER_KIND)
            values += [f"{word}{rng.randrange(10, 9999)}{rng.choice(['', '!', '#x'])}" for word in words]
        count = 0
        for value in values:
            shown, half = clean(form.replace("@@", value)), len(value) // 2
            count += value[:half] in shown or value[half:] in shown
        leaked, tried = leaked + count, tried + len(values)
        if 2 * count > len(values):
            open_forms.append(form)
    return leaked, tried, open_forms


def sample(corpus: Path) -> list[str]:
    """The texts of a seeded sample of a corpus's files."""
    files = sorted(file for file in corpus.rglob("*") if ".git" not in file.parts)
    texts = []
    for file in random.Random(2).sample(files, min(FILES_PER_CORPUS, len(files))):
        with suppress(OSError, UnicodeDecodeError):
            if file.stat().st_size <= LARGEST_FILE:
                texts.append(file.read_text("utf-8"))
    return texts


def changed_lines(clean: Redact, texts: list[str]) -> list[str]:
    """The lines that redaction changes, as it leaves them."""
    pairs = (pair for text in texts for pair in zip(text.split("\n"), clean(text).split("\n"), strict=True))
    return [after for before, after in pairs if before != after]


def seconds(clean: Redact, texts: list[str]) -> float:
    """The processor time of one pass."""
    started = time.process_time()
    for text in texts:
        clean(text)
    return time.process_time() - started


def main() -> None:
    """Prints the figures of both."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("revision")
    parser.add_argument("corpora", nargs="+", type=Path)
    parser.add_argument("--show", action="store_true")
    options = parser.parse_args()
    texts = [text for corpus in options.corpora for text in sample(corpus)]
    megabytes = sum(map(len, texts)) / 1e6
    print(f"{len(texts):,} files, {sum(text.count(chr(10)) for text in texts):,} lines, {megabytes:.0f} MB")
    rivals = {options.revision: earlier_redact(options.revision), "now": redact}
    rounds = [{name: seconds(clean, texts) for name, clean in rivals.items()} for _ in range(ROUNDS)]
    for name, clean in rivals.items():
        (leaked, tried, open_forms), changed = leaks(clean), changed_lines(clean, texts)
        fastest = min(each[name] for each in rounds)
        print(
            f"{name}: {leaked:,} of {tried:,} values leak ({len(open_forms)} of {len(PASSWORD_FORMS + TOKEN_FORMS)} "
            f"forms); {len(changed):,} lines changed; {1000 * fastest / megabytes:.1f} ms a MB"
        )
        if options.show and clean is redact:
            print("\n".join(map(repr, open_forms)))
            for line in dict.fromkeys(changed):
                print(line[max(line.find("REDACTED") - 80, 0) :][:120].strip())


if __name__ == "__main__":
    main()
