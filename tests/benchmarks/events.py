"""What it costs to stay up to date, on a stand-in GitHub: an event, and an idle sweep."""

import json
from dataclasses import replace

from support.forge_events import payload
from support.forge_flaws import source, spotting
from support.forge_stand_in import GitHub
from support.stub_model import StubModel

PULLS_EACH = 10


def events(bench):
    with GitHub(bench.directory()) as github, StubModel(spotting()) as model:
        project, playrunner = github.project("acme/shop", source()), bench.playrunner()
        options = {"env": {**playrunner.env, **github.env, **model.env}, "cwd": playrunner.home}

        def hear(event):
            (playrunner.home / "event.json").write_text(json.dumps(event))
            command = [bench.binary, "review", "--no-sandbox", "--post", "--event", "event.json"]
            return bench.once(command, weigh=False, **options)

        pushes = bench.repeat(lambda: hear(payload(project.pull(source(race=12)))))
        assert all(pull.statuses == ["failure"] for pull in project.pulls.values())
        name = "From an event to the posted review, with the fetch and an instant model"
        bench.figure(name, [it.wall for it in pushes], "s")
        bench.figure("…CPU, with git", [it.cpu for it in pushes], "s")
        own = payload(project.pulls[1], project.pulls[1].comments[0])
        bench.figure(
            "An event of our own", [it.wall for it in bench.repeat(lambda: hear(own))], "s"
        )
        model.shutdown()


def unchanged(bench, repositories):
    """The second of two sweeps that post. Each pull request has a finding and its thread."""
    with GitHub(bench.directory()) as github, StubModel(spotting()) as model:
        first = github.project("acme/r0", source())
        for number in range(PULLS_EACH):
            first.pull(source(race=10 + number))
        for number in range(1, repositories):
            github.copy(first, f"acme/r{number}")
        playrunner = bench.playrunner()
        options = {"env": {**playrunner.env, **github.env, **model.env}, "cwd": playrunner.home}
        command = [bench.binary, "review", "--no-sandbox", "--post", "--org", "acme"]
        bench.once(command, **options)
        before = set(playrunner.home.rglob("*"))
        model.calls.clear()
        github.requests.clear()
        sample = replace(bench.once(command, **options), stdout=b"")
        model.shutdown()
        pulls = repositories * PULLS_EACH
        name = f"Sweep of {pulls:,} unchanged pull requests"
        lists = len(github.seen("/(user|repos|pulls)$"))
        bench.figure(f"{name}: model calls", [len(model.calls)], "")
        bench.figure("…forge requests for each", [(len(github.requests) - lists) / pulls], "")
        bench.figure("…requests to list them", [lists], "")
        bench.figure("…new files", [len(set(playrunner.home.rglob("*")) - before)], "")
        bench.figure("…CPU", [sample.cpu], "s")
        return sample


def run(bench):
    events(bench)
    repositories = 2 if bench.quick else 100
    small = unchanged(bench, repositories)
    bench.figure("…time", [small.wall], "s")
    bench.figure("…memory", [small.mib], "MiB")
    large = unchanged(bench, repositories * 10)
    bench.growth("The larger sweep", [small], [large])
