import pytest

from support.installs import Desk
from support.trees import git, write


@pytest.fixture
def workflow(tmp_path, scratch_home, capsys):
    root = write(tmp_path.resolve() / "project", {"app.py": "x = 1\n"})
    git(root, "init", "-q", "-b", "main")
    return Desk(root, scratch_home.resolve(), capsys)
