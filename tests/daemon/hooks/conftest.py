import pytest

from support.hooked import FILES, Agent
from support.trees import repository


@pytest.fixture
def agent(resident, tmp_path):
    agent = Agent(resident, repository(tmp_path / "project", FILES))
    agent.ask("index")
    return agent
