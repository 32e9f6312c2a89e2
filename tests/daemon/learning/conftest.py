import pytest

from support.chats import Project
from support.remembering import Clock
from support.trees import repository


@pytest.fixture
def shop(service, tmp_path):
    """Commits `{path: content}` to a repository in which `hr/` is private, and opens it under a set clock."""

    def open_(files, *, time="2027-03-02 10:00", indexed=True):
        private = {"hr/pay.txt": "pay", "ridgeline.toml": "[tiers]\nprivate_sensitive = ['hr/**']\n"}
        project = Project(service, repository(tmp_path / "shop", private | files), Clock(time))
        if indexed:
            project.ask("index")
        return project

    return open_


@pytest.fixture
def project(shop):
    return shop({"web/package.json": "{}"}, indexed=False)
