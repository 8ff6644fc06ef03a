import pytest

from harness import Workspace
from servers.fixtures import database, running_server, site  # noqa: F401


@pytest.fixture
def work(tmp_path):
    return Workspace(tmp_path)
