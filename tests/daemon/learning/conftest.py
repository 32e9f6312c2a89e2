import pytest

from support.chats import Project
from support.remembering import Clock
from support.trees import repository


@pytest.fixture
def project(service, tmp_path):
    files = {
        "web/package.json": "{}",
        "hr/pay.txt": "pay",
        "ridgeline.toml": "[tiers]\nprivate_sensitive = ['hr/**']\n",
    }
    return Project(service, repository(tmp_path / "shop", files), Clock("2027-03-02 10:00"))
