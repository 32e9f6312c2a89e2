import re
from pathlib import Path

from ridgeline.vaults import limits


def test_the_manual_states_every_limit():
    manual = (Path(__file__).parents[2] / "docs" / "reference.md").read_text(encoding="utf-8")
    figures = re.findall(r"(\d[\d,]*)( MB)?", manual)
    stated = {int(digits.replace(",", "")) * (1_000_000 if unit else 1) for digits, unit in figures}
    assert [name for name, value in vars(limits).items() if name.isupper() and value not in stated] == []
