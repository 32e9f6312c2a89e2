import pytest

from ridgeline.guards.edit.check import check_content

VALUE = "x7Kq2mV9" * 3
OLD = f'host = "db"\ntoken = "{VALUE}"\n'


@pytest.mark.parametrize("path", ["app.py", "app.toml", ".env.example"])
@pytest.mark.parametrize(
    ("old", "new", "lines"),
    [
        (OLD, 'host = "db2"\ntoken = "REDACTED"\n', [2]),
        (OLD, "api = 'REDACTED'\n", [1]),
        (OLD, f'{OLD}token = "REDACTED"\n', [3]),
        (OLD, f'{OLD}mask = "REDACTED"\n', []),
        (OLD, 'host = "db"\n', []),
        ('token = "REDACTED"\n', 'token = "REDACTED"\nport = 1\n', []),
        ("", 'mask = "REDACTED"\n', []),
    ],
)
def test_only_the_mark_in_place_of_a_hidden_value_is_refused(path, old, new, lines):
    found = check_content(path, old.encode(), new.encode())
    assert [(each.rule, each.line) for each in found] == [("redacted", line) for line in lines]
