"""A fault at each request that a posting sweep makes to its forge. Whatever it leaves, a second
run must end with every pull request reviewed and no comment doubled."""

import itertools
import json
import random

import pytest

from support.binary import Playrunner, wait_until
from support.forge_flaws import source, spotting
from support.forge_stand_in import GitHub, GitLab
from support.forge_stand_in.server import Reply

SEED = 11
FAULTS = ["kill", "drop", "server error", "half answer"]


def sweep(directory, kind, model, fault=None, at=None):
    """Returns how many requests the first run made."""
    with kind(directory / "forge") as forge:
        project = forge.project("acme/shop", source())
        pulls = [project.pull(source(race=12, leak=40)), project.pull(source(zero=7))]
        command = ["review", "--json", "--no-sandbox", "--post", "--org", f"{forge.url}/acme"]
        options = {"env": {**forge.env, **model.env}}
        respond, counter, started = forge.respond, itertools.count(), []

        def faulty(request):
            # The request takes effect first, which is what tempts a client to repeat it.
            reply = respond(request)
            if next(counter) != at:
                return reply
            if fault == "server error":
                return Reply({"message": "Bad gateway"}, 502)
            if fault == "half answer":
                return Reply(b'[{"id": 1, "bo', reply.status)
            if fault == "kill":
                wait_until(lambda: started)[0].kill()
            raise ConnectionResetError

        forge.respond = faulty
        with Playrunner(directory / "first").start(*command, **options) as process:
            started.append(process)
            stdout, _ = process.communicate(timeout=180)
        made = next(counter)
        forge.respond = respond
        if process.returncode == 0:
            assert [t["verdict"] for t in json.loads(stdout)["targets"]] == ["NEEDS_CHANGES"] * 2

        Playrunner(directory / "second")(*command, **options)
        for pull, findings in zip(pulls, (2, 1), strict=True):
            assert (len(pull.comments), len(pull.inline)) == (1, findings), (fault, at)
            assert pull.statuses[-1] in ("failure", "failed") and "success" not in pull.statuses
        return made


@pytest.mark.parametrize("kind", [GitHub, GitLab])
def test_a_fault_in_a_request(tmp_path, model, kind, exhaustive):
    model.answer = spotting()
    requests = range(sweep(tmp_path / "healthy", kind, model))
    chosen = random.Random(SEED)
    for fault in FAULTS:
        for at in requests if exhaustive else [chosen.choice(requests)]:
            sweep(tmp_path / f"{fault}-{at}", kind, model, fault, at)
    print(f"{len(requests) * len(FAULTS)} faults are possible")
