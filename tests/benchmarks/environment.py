"""What a repository's environment costs once it is cached, and how often things are run."""

import contextlib
import itertools

from support import tools
from support.environments import checklist, download, environment, project
from support.forge_stand_in import GitHub
from support.package_index import Index
from support.repos import Repo
from support.sandbox_backends import Container
from support.sandbox_gateway import VERSIONS, StandIn
from support.sandbox_pki import Pki


def run(bench):
    tools.apt("/usr/bin/python3", "python3")
    with (
        Index() as index,
        contextlib.closing(Container()) as engine,
        contextlib.closing(
            StandIn(VERSIONS[0], bench.directory(), Pki(bench.directory()))
        ) as gateway,
    ):
        index.mirror("index-python")
        for name, env in [
            ("bubblewrap", {}),
            ("container", engine.env),
            ("stand-in gateway", gateway.env),
        ]:
            warm(bench, index, name, env)
        sweep(bench, index, gateway)


def runner(bench, index, env):
    playrunner = bench.playrunner()
    playrunner.env.update({name: str(value) for name, value in env.items()})
    playrunner.env["PLAYRUNNER_SANDBOX_SETUP_HOSTS"] = index.host
    return playrunner


def warm(bench, index, name, env):
    """The same review of one checklist command, with a virtual environment and with none."""
    [pip] = [path for path in index.files if path.startswith("/files/pip-")]
    setup = environment(
        "python3 -m venv --without-pip ~/.venv && . ~/.venv/bin/activate",
        download(index.url + pip, "/tmp/pip.whl"),
        f"python /tmp/pip.whl/pip install -i {index.url}/simple pip pytest ruff setuptools",
    )
    playrunner, numbers = runner(bench, index, env), itertools.count()
    prepared, bare = Repo(bench.directory()), Repo(bench.directory())
    prepared.commit({**setup, **checklist("test -x ~/.venv/bin/pytest")})
    bare.commit(checklist("true"))

    def review(repo):
        repo.commit({"app.py": f"number = {next(numbers)}\n"})
        command = [bench.binary, "review", "--sandbox", "--provider=rules", "--repo", repo]
        sample = bench.once(command, env=playrunner.env)
        assert b"passed" in sample.stdout
        return sample.wall

    review(prepared)
    [snapshot] = playrunner.home.glob(".cache/playrunner/environments-v1/*.snapshot")
    size = f"{snapshot.stat().st_size / 1e6:.0f} MB"
    added = bench.repeat(lambda: review(prepared) - review(bare))
    bench.figure(f"A cached Python environment ({size}) adds, under {name}", added, "s")


def sweep(bench, index, gateway):
    count = 5 if bench.quick else 50
    playrunner = runner(bench, index, gateway.env)
    index.requests.clear()
    gateway.misbehave()
    with GitHub(bench.directory()) as github:
        shop = github.project("acme/shop", project(index))
        for number in range(count):
            shop.pull({f"new{number}.py": "pass\n"})
        names = [f"acme/shop#{number + 1}" for number in range(count)]
        targets = playrunner.review(*names, "--provider=rules", env=github.env)["targets"]
    assert [it["verdict"] for it in targets] == ["RULES_PASSED"] * count
    setups = len(index.requests)
    bench.figure(f"Setups for {count} pull requests of one repository", [setups], "")
    on_base = len(gateway.calls("CreateSandbox")) - setups - count
    bench.figure("…and runs of their passing checklist on the base", [on_base], "")
