"""Starting a parser process is most of what a small project costs. A module that imports this fixture shares them."""

import pytest

from ridgeline.daemon import vault_pool
from ridgeline.layers.indexing.workers import Workers


class _Lasting(Workers):
    def rest(self, keep=0):
        """They outlast the service that used them."""


@pytest.fixture(autouse=True, scope="module")
def shared_parsers():
    workers = _Lasting()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(vault_pool, "Workers", lambda: workers)
        yield
    Workers.rest(workers)
