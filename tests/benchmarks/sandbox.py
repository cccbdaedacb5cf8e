"""What the sandbox client costs, against the stand-in gateway."""

import json
import random
import statistics

from support.repos import Repo
from support.sandbox_gateway import VERSIONS, StandIn
from support.sandbox_pki import Pki
from support.stub_model import StubModel


def run(bench):
    gateway = StandIn(VERSIONS[0], bench.directory(), Pki(bench.directory()))
    playrunner = bench.playrunner()
    playrunner.env.update({name: str(value) for name, value in gateway.env.items()})
    repo = Repo(bench.directory())
    repo.commit({"app.py": "print('hello')\n"})
    try:
        per_command(bench, gateway, playrunner, repo)
        nothing_to_run(bench, gateway, playrunner, repo)
        upload(bench, playrunner, repo)
    finally:
        gateway.close()


def per_command(bench, gateway, playrunner, repo):
    """Our time includes the script that enforces the timeout inside the sandbox."""
    count = 10 if bench.quick else 100
    gateway.client("create", "peer", "{}", "stand-in")

    def overhead():
        done = playrunner("doctor", "--json", "--repo", repo, *["--run=true"] * count)
        ours = [ran["seconds"] for ran in json.loads(done.stdout)["commands"]]
        official = gateway.client("time_commands", "peer", count)
        return (statistics.median(ours) - statistics.median(official)) * 1000

    name = "A sandboxed command, beyond the official client's `bash -c true`"
    bench.figure(name, bench.repeat(overhead), "ms")


def nothing_to_run(bench, gateway, playrunner, repo):
    gateway.misbehave()
    with StubModel() as model:
        playrunner("review", "--repo", repo, "--sandbox", env=model.env)
        model.shutdown()
    bench.figure("Gateway calls of a review with nothing to run", [len(gateway.calls())], "")


def upload(bench, playrunner, repo):
    megabytes = 10 if bench.quick else 200
    repo.git("config", "core.compression", "0")
    repo.commit({f"data/{n}": random.Random(n).randbytes(10**6) for n in range(megabytes)})
    check = f"--run=test $(cat data/* | wc -c) = {megabytes * 10**6}"
    command = [bench.binary, "doctor", "--repo", repo, check]
    samples = bench.repeat(lambda: bench.once(command, env=playrunner.env), runs=2)
    name = f"Peak memory while a {megabytes} MB tree is uploaded"
    bench.figure(name, [sample.mib for sample in samples], "MiB")
