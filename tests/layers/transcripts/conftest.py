import pytest


@pytest.fixture
def user(tmp_path):
    return tmp_path / "user"


@pytest.fixture
def app(tmp_path):
    (tmp_path / "my.app").mkdir()
    return tmp_path / "my.app"
