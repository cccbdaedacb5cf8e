"""A whole organisation on a stand-in GitHub, each pull request with one finding to verify."""

from support.forge_flaws import source, spotting
from support.forge_stand_in import GitHub
from support.stub_model import StubModel

PULLS_EACH = 10
MODEL_CONCURRENCY = 8


def sweep(bench, repositories, *options, delay=0):
    """One run from an empty home: its sample, and how many model calls it made."""
    with GitHub(bench.directory()) as github, StubModel(spotting(), delay) as model:
        first = github.project("acme/r0", source())
        for number in range(PULLS_EACH):
            first.pull(source(race=10 + number))
        for number in range(1, repositories):
            github.copy(first, f"acme/r{number}")
        playrunner = bench.playrunner()
        command = [bench.binary, "review", "--no-sandbox", "--org", "acme", *options]
        env = {**playrunner.env, **github.env, **model.env}
        sample = bench.once(command, env=env, cwd=playrunner.home)
        model.shutdown()
        verified = sum(stage == "verify" for stage, _ in model.calls)
        assert verified == repositories * PULLS_EACH
        return sample, len(model.calls)


def run(bench):
    repositories = 3 if bench.quick else 100
    name = f"Sweep of {repositories * PULLS_EACH:,} pull requests in {repositories} repositories"
    plain, _ = sweep(bench, repositories)
    bench.figure(name, [plain.wall], "s")
    bench.figure(f"{name}: CPU, with git", [plain.cpu], "s")
    bench.figure(f"{name}: memory", [plain.mib], "MiB")
    posting, _ = sweep(bench, repositories, "--post")
    bench.figure(f"{name}, with `--post`", [posting.wall], "s")

    larger, _ = sweep(bench, repositories * 10)
    bench.growth(f"{repositories * PULLS_EACH * 10:,} pull requests", [plain], [larger])

    delay = 1
    limit = f"-ereview_model_concurrency={MODEL_CONCURRENCY}"
    slow, calls = sweep(bench, 2 if bench.quick else 10, limit, delay=delay)
    excess = 100 * (slow.wall / (calls * delay / MODEL_CONCURRENCY) - 1)
    name = f"{calls} calls to a {delay} s model, {MODEL_CONCURRENCY} at once: time above the least"
    bench.figure(name, [excess], "%")
