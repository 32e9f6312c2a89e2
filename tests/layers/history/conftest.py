import pytest

from support.remembering import FILES, Checkout, Clock
from support.trees import commit, repository, write

TIERS = '[tiers]\nprivate_sensitive = ["hr/**"]\ndo_not_extract = ["legal/**"]\n'


@pytest.fixture
def app(service, tmp_path):
    root = repository(tmp_path / "app", FILES | {"ridgeline.toml": TIERS})
    commit(write(root, {"hr/pay.md": "# Pay\nAlice earns 123456\n"}), "Pay")
    return Checkout(service, root, Clock())
