import pytest

from support.installs import Machine
from support.trees import git, write


@pytest.fixture
def machine(tmp_path, scratch_home, capsys):
    root = write(tmp_path.resolve() / "project", {"app.py": "x = 1\n"})
    git(root, "init", "-q", "-b", "main")
    return Machine(root, scratch_home.resolve(), capsys)
