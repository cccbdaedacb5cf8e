import itertools
import json

import pytest

from support.binary import Playrunner
from support.forge_flaws import source, spotting
from support.forge_gitea import gitea  # noqa: F401
from support.forge_stand_in import GitHub, GitLab


@pytest.fixture
def github(tmp_path, playrunner):
    with GitHub(tmp_path / "github") as server:
        playrunner.env.update(server.env)
        yield server


@pytest.fixture
def gitlab(tmp_path, playrunner):
    with GitLab(tmp_path / "gitlab") as server:
        playrunner.env.update(server.env)
        yield server


@pytest.fixture(params=["github", "gitlab"])
def forge(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def project(forge):
    return forge.project("acme/shop", source())


class Pods:
    """Runs `review` as a cluster would: each time with a new, empty home directory."""

    def __init__(self, playrunner, directory):
        self.env, self.homes = playrunner.env, (directory / f"pod-{n}" for n in itertools.count())

    def new(self):
        self.last = Playrunner(next(self.homes))
        self.last.env = {**self.env, "HOME": str(self.last.home)}
        return self.last

    def run(self, *args, **options):
        return self.new().review("--no-sandbox", *args, **options)

    def one(self, *args, **options):
        [target] = self.run(*args, **options)["targets"]
        return target

    def hear(self, payload, *args, **options):
        """The result of a run that is given this webhook payload, and posts."""
        pod = self.new()
        (pod.home / "event.json").write_text(json.dumps(payload))
        return pod.review("--no-sandbox", "--event", "event.json", "--post", *args, **options)

    def labels(self, *args, **options):
        return [target["target"] for target in self.run(*args, **options)["targets"]]


@pytest.fixture
def pods(playrunner, model, tmp_path):
    model.answer = spotting()
    return Pods(playrunner, tmp_path)
