import ast
import base64
import json
import random
import runpy
import string
from pathlib import Path

import pytest

from ridgeline.layers.redaction.redact import MARK, redact, redact_source


def made_up(length, alphabet=string.ascii_letters + string.digits, seed=0):
    return "".join(random.Random(seed + length).choices(alphabet, k=length))


def armour(edge, kind="RSA "):
    return f"-----{edge} {kind}PRIVATE" + " KEY-----"


TOKENS = [
    "AKIA" + made_up(16, string.ascii_uppercase + "234567"),
    *(prefix + made_up(36) for prefix in ("ghp_", "github_pat_", "glpat-", "xoxb-12-", "sk_live_", "npm_", "hf_")),
    *(prefix + made_up(48) for prefix in ("sk-", "sk-proj-", "sk-ant-api03-", "pypi-AgE")),
    "AIza" + made_up(35),
    f"SG.{made_up(22)}.{made_up(43)}",
    f"eyJ{made_up(17)}.eyJ{made_up(40)}.{made_up(43)}",
]
GENERATED = made_up(32)
CHOSEN = "hunter" + "2"
KEY_LINES = [made_up(64, seed=seed) for seed in range(3)] + [made_up(6) + "=="]
KEY = [armour("BEGIN"), *KEY_LINES, armour("END")]

ANY_SECRET = [
    'password = "{}"',
    "db_password: str = '{}'",
    'config["SECRET_KEY"] = b"{}"',
    '{{"clientSecret": "{}", "port": 5432}}',
    r'"{{\"password\": \"{}\"}}"',
    "'passwd' => '{}',",
    'secret := "{}"',
    "  password: {}  # staging",
    "export DB_PASS={}",
    "mysql --password={} shop",
    "Server=db;User=sa;Password={};",
    "<password>{}</password>",
    'sql.Open("mysql", "shop:{}@tcp(db:3306)/shop")',
    "$pwd = '{}';",
    "The password is {}.",
    "The password for the staging box is `{}`",
    "**Password:** {}",
    "postgres://app:{}@db.internal:5432/shop",
    "redis://:{}@localhost",
    "echo {} | docker login --username ci --password-stdin",
    'echo "{}" | sudo -S true',
    'echo "deploy:{}" | chpasswd',
    "ansible_become_pass: {}",
    "masterauth {}",
    "rootpw {}",
]
STRONG_SECRET = [
    "[db]\nuser = app\npass = {}",
    "new PDO($dsn, 'root', '{}');",
    "The credentials are admin:{}",
    "Login: ann / {}",
    "the root password on the NAS is now {}",
    "pw for grafana: {}",
    "BROKER_DEFAULT_PASS={}",
    'find(By.ID, "password").send_keys("{}")',
    "user,password,role\nann,,guest\nbob,{},owner",
    "| User | **Password** |\n|---|---|\n| ann | `{}` |",
    "passwords:\n  staging: {}\nlabel: Autumn2031",
    "kind: Secret\nstringData:\n  mailer: {}\n---\nkind: ConfigMap\ndata:\n  season: Autumn2031",
    "Пароль: {}",
    "数据库密码是{}。",
]
GENERATED_SECRET = [
    "API_KEY={}",
    "api_key = {}",
    "aws_secret_access_key = {}",
    'const authToken = "{}";',
    'os.getenv("API_KEY", "{}")',
    "X-Api-Key: {}",
    "Our API key is {}, keep it safe",
    "https://host/v1?access_token={}&page=2",
    "curl -H 'Authorization: Bearer {}' host",
    '{{"Authorization": "Basic {}"}}',
    'setHeader("Authorization", "token {}")',
    "https://hooks.slack.com/services/T01/B02/{}",
    "MAILER={}",
    'Client(account, "{}")',
    "createHmac('sha256', '{}')",
    'tokens = {{\r\n    "staging": "",\r\n    "prod": "{}",\r\n}}',
    "data:\n  database: {}\nkind: Secret",
    "| Service | API key |\n|---|---|\n| Maps | {} |",
]
ORDINARY = [
    "password: Base64String\nsecret: Uint8Array\npassword: config.s3.password",
    "SHOW_PASSWORD=enabled\nOLD_SECRET=#DEPRECATED",
    'render_pass: "gbuffer0"',
    "postgres://user:<password>@localhost:5432/db",
    "--- PASS: TestBase64_v2x (0.00s)",
    '{ name: "password", value: password }',
    'const key = "^[A-Za-z0-9+/]{20,}={0,2}$|^x(y)";',
    "Check the token as GHSA-29xq-7mc4-hjw2 advises",
    "sms://Account:AuthToken@Number",
    f"{made_up(30)}9Pw7{made_up(29)}\n{made_up(64)}",
    f"credentials:\n  client_id: {GENERATED}\nbuild: {GENERATED}",
    f'def test_token():\n    setup()\n    client.get("{GENERATED}")',
    f"BASE={made_up(40, '0123456789abcdef')}\nPROJECT_ID={GENERATED}\nPLAN=price_{GENERATED}",
    f"| Token name | Commit |\n|---|---|\n| deploy | {GENERATED} |",
    "settings.MailRelayAPIKey = s.MailRelayAPIKey",
    "job.oauthRefreshToken = oAuthRefreshToken;",
    'request.Header.Set("Authorization", c.apiToken)',
    'fmt.Sprintf("%s:%s@tcp(%s)/shop", user, password, host)',
    r"Join-Path $PWD 'opt\tool-7.2.1\include'",
    'password = request.POST["password"]',
    "password = get_password2(user)",
    "login(password=password1, token=sha256_token)",
    "password = form.cleaned_data.password2",
    "secret = base64EncodedValue",
    "token = oauth2_v1.refresh_x509_token",
    "    withXSRFToken: defaultToConfig2,",
    "    token: Uint8Array",
    "    credentials: OAuthFlowClientCredentials | None = None",
    'fields = ("password", "password2", "token", "created_at")',
    "SECRET_KEY=load_key2(path1,name2)",
    "    password: SecretStr",
    "    password: &'a str,",
    "Token::Utf8Literal2 => 1,",
    'if password == "": raise ValueError("password: too short")',
    'log("password=" + user1 + "&token="+t2+"x")',
    '{"password": "Password", "secret": "Enter your secret", "passwd": "Contraseña"}',
    'PASSWORD_FIELD = "user_pw2"; password = "new_password1"',
    'reset_password = "accounts/reset2.html"',
    'token_url = "https://host/oauth2/token"',
    'password = "<your-password>"; secret = "${SECRET_2}"; token = "{{ vault_token2 }}"',
    "PASSWORD=$DB_PASSWORD",
    "add('PASSWORD', 'password=%s')",
    "DB_PASSWORD=changeme",
    "SECRET_KEY=get_key2(),",
    "PWD=/home/me/project2",
    '{"max_token": 1234567890123456, "password": 12345678, "secret": 1.5e300}',
    f'cache_key = "{GENERATED}"; commit = "{made_up(40, "0123456789abcdef")}"',
    "The password is required. The token is base64-encoded. The password is SHA-256 hashed.",
    "postgres://user:password@host/db, https://user:${PASS}@host, http://host:8080/a@b",
    'headers = {"Authorization": f"Bearer {token}", "authorization": authorization_header}',
    "Authorization: Bearer YOUR_ACCESS_TOKEN",
    "task-management-and-Scheduling-service sk-learn-compatible-estimators",
    f'if pem.startswith("{armour("BEGIN")}"):\n    parse_it(pem)\n    assert pem.endswith("{armour("END")}")',
]


@pytest.mark.parametrize("token", TOKENS, ids=lambda token: token[:6])
@pytest.mark.parametrize("place", ["{}", "é 日本 use {}.", r'"a\n{}"', "X_{} y"])
def test_a_well_known_token_goes_wherever_it_stands(token, place):
    assert redact(place.format(token)) == redact_source(place.format(token)) == place.format(MARK)


@pytest.mark.parametrize("place", ANY_SECRET)
@pytest.mark.parametrize("secret", [GENERATED, CHOSEN, "Tr0ub" + "4dor!x"], ids=["generated", "chosen", "symbols"])
def test_a_password_goes_and_its_surroundings_stay(place, secret):
    assert redact(place.format(secret)) == redact_source(place.format(secret)) == place.format(MARK)


@pytest.mark.parametrize("place", STRONG_SECRET)
@pytest.mark.parametrize("secret", [GENERATED, "Maple" + "2031!x"], ids=["generated", "chosen"])
def test_a_strong_password_goes_by_its_place(place, secret):
    assert redact(place.format(secret)) == redact_source(place.format(secret)) == place.format(MARK)


@pytest.mark.parametrize("secret", ["hunter2-blue", "coffee4everyone", "Blue_Otter9", "MyDogRex1", "s3cr3t-sauce"])
@pytest.mark.parametrize(
    "place",
    [
        'ftp.login("drop", "{}")',
        'ldap.auth "cn=admin", "{}"',
        "EXEC sp_addlogin 'legacy', '{}';",
        "jwt.sign(payload, '{}')",
        'if password == "{}":',
        "CREATE LOGIN rpt WITH PASSWORD = N'{}';",
        "The staging password is {}, keep it safe.",
        "stats auth admin:{}",
    ],
)
def test_a_password_that_reads_like_a_name_goes_by_its_cue(place, secret):
    assert redact(place.format(secret)) == redact_source(place.format(secret)) == place.format(MARK)


@pytest.mark.parametrize("place", ["You can log in as admin / {}", "AUTH default {}"])
def test_a_doubtful_word_goes_from_stored_text_and_stays_in_source(place):
    text = place.format("hunter2-blue")
    assert (redact(text), redact_source(text)) == (place.format(MARK), text)


@pytest.mark.parametrize(
    "text",
    [
        "The password reset broke in 3fa9cde",
        "docker compose restart auth worker1",
        "docker exec -u root shop-db2x psql",
        "mysql -u root orders2",
        "pytest -k password auth_tests2",
        'client("s3", "eu-west-1")',
    ],
)
def test_names_in_stored_commands_stay(text):
    assert redact(text) == text


@pytest.mark.parametrize("place", GENERATED_SECRET)
def test_a_generated_value_goes(place):
    assert redact(place.format(GENERATED)) == redact_source(place.format(GENERATED)) == place.format(MARK)


@pytest.mark.parametrize(
    ("place", "secret"),
    [
        ("A=1\nSECRET_KEY={}\nB=2", ")k3#x(9z" + "$q&v,b2!m@w+7e"),
        ("DB_PASSWORD={}", "sword" + "fish"),
        ("[db]\npassword = {}\n", "Summer" + "2024!"),
        ("user=app\ndb.password={}\n", "sword" + "fish"),
        ("jdbc:mysql://db/shop?user=app&password={}", "sword" + "fish"),
        ("- name: DB_PASSWORD\n  value: {}", "sword" + "fish"),
        ('<property name="password" value="{}"/>', "sword" + "fish"),
        ("<key>Password</key>\n<string>{}</string>", "sword" + "fish"),
        ("<password>{}</password>", "otter-" + "river-lamp"),
        ('psk="{}"', "coffee and " + "2 donuts"),
        ("machine ftp.shop.io login ann password {}", "Zx9v" + "v2Lq"),
        ("wpa_passphrase={}\nchannel=6", "my garden " + "shed 12"),
        ('{{"pass": "{}"}}', "correct horse" + " battery"),
        ("DB_PASSWORD={}", "tiger." + "lily88"),
        ("secret: {}", "monkey" + "7"),
        ('signing_salt: "{}"', "Vq3k" + "9XzP"),
        ('ftp.login("drop", "{}")', "dr0p" + "Zone_55"),
        ("define('NONCE_SALT', '{}');", "x|7Gq]#k2@Lm^v9" + "-Rz{0w P!e4~Tn8&Yb"),
    ],
    ids=lambda text: text[:12],
)
def test_a_setting_goes_whole(place, secret):
    assert redact(place.format(secret)) == redact_source(place.format(secret)) == place.format(MARK)


@pytest.mark.parametrize("alphabet", ["0123456789abcdef", string.ascii_lowercase + string.digits, None])
def test_generated_values_are_rarely_taken_for_words(alphabet):
    values = [
        made_up(32, alphabet, seed) if alphabet else base64.b64encode(random.Random(seed).randbytes(30)).decode()
        for seed in range(600)
    ]
    assert sum(value in redact_source(f'api_key = "{value}"') for value in values) <= 3


@pytest.mark.parametrize("text", ORDINARY)
def test_text_that_only_mentions_secrets_is_untouched(text):
    assert redact_source(text) == text


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(KEY),
        "\r\n".join(f"    {line}" for line in KEY),
        "\n".join(f"# {line}" for line in KEY),
        json.dumps({"private_key": "\n".join(KEY)}),
        " +\n".join(f'"{line}\\n"' for line in KEY),
        "\n".join([KEY[0], "Proc-Type: 4,ENCRYPTED", "", *KEY[1:]]),
        "\n".join(KEY[:3]) + "\n\nThe rest is lost.",
    ],
    ids=["plain", "indented", "commented", "json", "joined", "encrypted", "cut off"],
)
def test_each_line_of_a_private_key_goes(text):
    expected = text
    for line in KEY_LINES:
        expected = expected.replace(line, MARK)
    assert redact(text) == expected != text


def test_json_and_python_still_parse():
    data = {"password": f'{CHOSEN}"\\x', "token": TOKENS[1], "secret": 12345678, "url": f"ftp://a:{CHOSEN}@b"}
    expected = {"password": MARK, "token": MARK, "secret": 12345678, "url": f"ftp://a:{MARK}@b"}
    assert json.loads(redact(json.dumps(data))) == expected
    assert ast.literal_eval(redact(repr(data))) == expected


def test_any_mixture_keeps_its_lines_and_is_redacted_once():
    rng = random.Random(2)
    places = ANY_SECRET + STRONG_SECRET + GENERATED_SECRET
    pieces = [*ORDINARY, *TOKENS, *KEY, "\udce9", *(place.format(GENERATED) for place in places)]
    for _ in range(150):
        text = "".join(piece + rng.choice(["\n", " ", "\r\n", '", "']) for piece in rng.choices(pieces, k=6))
        once = redact(text)
        assert once.count("\n") == text.count("\n")
        assert redact(once) == once


@pytest.mark.parametrize("clean", [redact, redact_source])
def test_few_of_the_benchmarks_forms_leak_or_are_wrongly_hidden(clean):
    bench = runpy.run_path(str(Path(__file__).parents[3] / "scripts/benchmarks/redaction.py"))
    leaked, hidden = bench["faults"](clean, bench["FORMS"], draws=1)
    assert len(leaked) <= 8, leaked
    assert len(hidden) <= 4, hidden


@pytest.mark.parametrize(
    ("line", "digits", "is_hidden"),
    [
        ("* Expire the login token sooner ({})", 40, False),
        ("- Check the password's length [{}]", 40, False),
        ("Rotate the token ({})", 40, True),
        ("key: linux-cargo-{}", 32, False),
        ("key: v2-node-modules-{}", 64, False),
        ("key: shop-live-{}", 32, True),
        ("api_key: acme-eu-{}", 32, True),
        ('parser.add_argument("--password", help="to sign in")', 0, False),
    ],
)
def test_a_digest_that_its_own_words_explain_is_kept(line, digits, is_hidden):
    line = line.format("".join(random.Random(digits).choices("0123456789abcdef", k=digits)))
    assert (redact(line) != line, redact_source(line) != line) == (is_hidden, is_hidden)
