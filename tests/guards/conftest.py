import pytest

from support.guarding import Guarded
from support.trees import repository


@pytest.fixture
def guarded(service, tmp_path):
    """Commits `{path: content}` to a new repository."""
    return lambda files, name="project": Guarded(service, repository(tmp_path / name, files))
