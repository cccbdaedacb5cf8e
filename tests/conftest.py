import pytest

from support.binary import Playrunner
from support.repos import Repo
from support.stub_model import StubModel


def pytest_addoption(parser):
    parser.addoption("--exhaustive", action="store_true", help="run the long tests whole")
    parser.addoption("--update-snapshots", action="store_true", help="rewrite tests/snapshots/")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--exhaustive"):
        config.hook.pytest_deselected(items=[i for i in items if "exhaustive" in i.keywords])
        items[:] = [item for item in items if "exhaustive" not in item.keywords]


@pytest.fixture(scope="session")
def exhaustive(request):
    """Whether to run a sweep whole rather than sample it."""
    return request.config.getoption("--exhaustive")


@pytest.fixture
def playrunner(tmp_path):
    return Playrunner(tmp_path / "home")


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path / "project")


@pytest.fixture
def model(playrunner):
    """An instant model that `playrunner` uses. Set its `answer` to script it."""
    with StubModel() as stub:
        playrunner.env.update(stub.env)
        yield stub
        stub.shutdown()
