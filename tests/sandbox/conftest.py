import functools
import json
import os
import socket

import pytest

from support import tools
from support.environments import summary
from support.package_index import Index
from support.sandbox_backends import LIVE, Bubblewrap, Container, OpenShell
from support.sandbox_gateway import VERSIONS, StandIn
from support.sandbox_pki import Pki


@pytest.fixture(scope="session")
def pki(tmp_path_factory):
    return Pki(tmp_path_factory.mktemp("pki"))


@pytest.fixture(scope="session")
def stand_ins(pki, tmp_path_factory):
    """Starts the stand-in gateway of a version, once."""
    started = []

    @functools.cache
    def start(version):
        started.append(StandIn(version, tmp_path_factory.mktemp("gateway"), pki))
        return started[-1]

    yield start
    for gateway in started:
        gateway.close()


@pytest.fixture
def gateway(request, stand_ins, playrunner):
    """A stand-in that `playrunner` uses: the newest, unless parametrised."""
    gateway = stand_ins(getattr(request, "param", VERSIONS[0]))
    gateway.misbehave()
    playrunner.env.update(gateway.env)
    yield gateway
    gateway.misbehave()
    for name in gateway.names():
        gateway.client("delete", name)


@pytest.fixture(scope="session")
def engine():
    engine = Container()
    yield engine
    engine.close()


@pytest.fixture(params=["bubblewrap", "container", *VERSIONS, *(["live"] * (LIVE in os.environ))])
def backend(request, stand_ins, playrunner, tmp_path_factory):
    """Each kind of sandbox in turn. However the test's runs end, they must leave none behind."""
    if request.param == "bubblewrap":
        backend = Bubblewrap(tmp_path_factory.mktemp("scratch"))
    elif request.param == "container":
        backend = request.getfixturevalue("engine")
    elif request.param == "live":
        backend = OpenShell.live()
    else:
        backend = OpenShell(stand_ins(request.param))
    playrunner.env.update(backend.env)
    backend.before = backend.names()
    yield backend
    assert backend.names() <= backend.before


@pytest.fixture
def run(playrunner, repo):
    """Runs commands in one sandbox on `repo`, and returns what each did."""
    repo.commit({"README": "hello\n"})

    def run(*commands, options=(), **more):
        arguments = [f"--run={command}" for command in commands]
        done = playrunner(
            "doctor", "--json", "--repo", repo, *arguments, *options, code=None, **more
        )
        assert not done.stderr
        result = json.loads(done.stdout)
        assert result["checks"][0]["ok"], result["checks"]
        return result["commands"]

    return run


@pytest.fixture
def doctor(playrunner):
    """Checks the sandbox with these variables, and returns the line about it."""

    def doctor(ok=True, env=None, **variables):
        done = playrunner(
            "doctor", "sandbox", "-e", json.dumps(variables, default=str), code=int(not ok), env=env
        )
        return done.stdout + done.stderr

    return doctor


@pytest.fixture
def closed_port():
    """A loopback port that is ours, and on which nothing listens."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


@pytest.fixture
def index(playrunner):
    """A package index that a setup may reach."""
    with Index() as index:
        playrunner.env["PLAYRUNNER_SANDBOX_SETUP_HOSTS"] = index.host
        yield index


@pytest.fixture
def review(playrunner, repo):
    """Reviews the last commit of `repo` in the sandbox, with no model, and returns its summary."""
    tools.apt("bwrap", "bubblewrap")
    tools.apt("/usr/bin/python3", "python3")

    def review(*arguments, code=0, repo=repo, env=None, **variables):
        options = ["--repo", repo, "--provider=rules", "-e", json.dumps(variables, default=str)]
        return summary(playrunner, *options, *arguments, code=code, env=env)

    return review
