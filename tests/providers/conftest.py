import contextlib

import pytest

from support.providers.server import StandIn
from support.providers.trial import Trial, commit_defect
from support.repos import Repo


@pytest.fixture(scope="session")
def defective(tmp_path_factory):
    repo = Repo(tmp_path_factory.mktemp("providers") / "project")
    commit_defect(repo)
    return repo


@pytest.fixture
def through(playrunner, defective):
    """Gives a Trial of a route. A request that breaks the route's rules fails the test."""
    with contextlib.ExitStack() as servers:
        yield lambda route, **options: Trial(
            playrunner, defective, servers.enter_context(StandIn(route, **options))
        )
