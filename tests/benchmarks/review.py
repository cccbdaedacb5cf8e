"""The review beside plaibook, its use of a slow model and of prompt caches, and its growth.

PLAYRUNNER_DEDUP_PAIRS may name a JSON Lines file of {a, b, same_issue} to score merging on.
"""

import json
import os
from pathlib import Path

from benchmarks.harness import Bench, Sample
from support.repos import Repo
from support.reviews import DIVISION, by_stage, commit_defect, division, reviewed
from support.stub_model import Call, StubModel, finding, reporting, results, verdict

PLAIBOOK = Path(__file__).parent / "peers/plaibook"
SLOW_CALL_SECONDS = 2.0


def review(bench: Bench, model: StubModel, repo: Repo, *args: str, code: int = 2) -> Sample:
    environment = {**bench.playrunner().env, **model.env}
    return bench.once([bench.binary, "review", "--repo", repo, *args], code, env=environment)


def beside_plaibook(bench: Bench, repo: Repo) -> None:
    model = StubModel(reporting(division()))
    ours = bench.repeat(lambda: review(bench, model, repo), 21)
    floor = bench.repeat(lambda: bench.once(["git", "-C", repo, "show"]), 21)
    bench.figure("`git show` of the same commit", [s.wall * 1e3 for s in floor], "ms")

    # plaibook sends no stage header, so its stages are told apart by what they ask for.
    peer_model = StubModel(
        lambda _, request: verdict(DIVISION) if "tools" in request else {"findings": [division()]}
    )
    environment = {**os.environ, **peer_model.env}
    bench.once([PLAIBOOK, "--version"], env=environment)
    command = [PLAIBOOK, "review", "--repo", repo, "--sha", "HEAD"]
    peer = bench.repeat(lambda: bench.once(command, 2, env=environment), 3)
    assert all(b"NEEDS_CHANGES" in sample.stdout for sample in ours + peer)
    name = "Review of a one-file commit"
    walls = [[sample.wall * 1e3 for sample in side] for side in (ours, peer)]
    bench.ratio(f"{name}: time", *walls, "ms")
    peaks = [[sample.mib for sample in side] for side in (ours, peer)]
    bench.ratio(f"{name}: largest process", *peaks, "MiB")


def with_every_stage(bench: Bench, repo: Repo) -> None:
    def after_reading(answer):
        return lambda asked: answer if results(asked) else Call("read_file", {"path": "stats.py"})

    found = [division(), finding("stats.py", 2, "total = sum(values)")]
    model = StubModel(
        by_stage(review=found, explore=after_reading([]), verify=after_reading(verdict(DIVISION)))
    )
    exploring = ["-e", "review_explore_max_turns=3"]
    review(bench, model, repo, *exploring)
    bodies = [body for _, body in model.calls]
    repeated = sum(
        max((len(os.path.commonprefix([body, earlier])) for earlier in bodies[:index]), default=0)
        for index, body in enumerate(bodies)
    )
    share = 100 * repeated / sum(map(len, bodies))
    bench.figure("Request bytes that repeat an earlier request's prefix", [share], "%")

    model.delay = SLOW_CALL_SECONDS
    # A lens, two turns of exploring and two of verifying.
    chain = 5 * SLOW_CALL_SECONDS
    samples = bench.repeat(lambda: review(bench, model, repo, *exploring), 3)
    over = [100 * (sample.wall / chain - 1) for sample in samples]
    bench.figure("Slow model: time beyond the longest chain of calls", over, "%")


def module(number: int, version: int) -> str:
    step = "def step_{0}_{1}(value):\n    return value + {2}\n\n\n".format
    return "".join(
        step(number, index, index * version if index % 8 == 0 else 0) for index in range(40)
    )


def growth(bench: Bench) -> None:
    def changed_files(count: int) -> list[Sample]:
        repo = Repo(bench.directory())
        for version in (1, 2):
            repo.commit({f"pkg{n // 50}/m{n}.py": module(n, version) for n in range(count)})
        repo.git("gc", "-q")
        return bench.repeat(lambda: review(bench, StubModel(), repo, code=0), 3)

    def findings(count: int) -> list[Sample]:
        repo = Repo(bench.directory())
        repo.commit({f"m{n}.py": f"step_{n}(x)\n" for n in range(count)})
        found = [finding(f"m{n}.py", 1, f"step_{n}(x)") for n in range(count)]
        model = StubModel(reporting(*found))
        return bench.repeat(lambda: review(bench, model, repo), 3)

    for noun, measure, usual in (("changed files", changed_files, 400), ("findings", findings, 20)):
        usual = usual // 10 if bench.quick else usual
        bench.growth(f"{usual * 10:,} {noun}", measure(usual), measure(usual * 10))


def merging(bench: Bench, pairs: list[dict]) -> None:
    """Each pair is reported on a line of its own, one description by each lens."""
    merged = []
    for start in range(0, len(pairs), 400):
        batch, repo, playrunner = (
            pairs[start : start + 400],
            Repo(bench.directory()),
            bench.playrunner(),
        )
        repo.commit({"a.txt": "".join(f"step_{n}(x)\n" for n in range(len(batch)))})
        security, others = (
            [
                finding("a.txt", n + 1, f"step_{n}(x)", severity="Nit", description=pair[side])
                for n, pair in enumerate(batch)
            ]
            for side in "ab"
        )
        model = StubModel(by_stage(security=security, review=others))
        target = reviewed(playrunner, repo, env=model.env)
        lines = {found["line"] for found in target["findings"] if found["merged"]}
        merged += [n + 1 in lines for n in range(len(batch))]
    truth = [pair["same_issue"] for pair in pairs]
    right = sum(one and other for one, other in zip(merged, truth, strict=True))
    bench.figure(f"Merging {len(pairs):,} pairs: precision", [right / sum(merged)], "")
    bench.figure("…F1", [2 * right / (sum(merged) + sum(truth))], "")


def run(bench: Bench) -> None:
    repo = Repo(bench.directory())
    commit_defect(repo)
    beside_plaibook(bench, repo)
    with_every_stage(bench, repo)
    growth(bench)
    if pairs := os.environ.get("PLAYRUNNER_DEDUP_PAIRS"):
        merging(bench, [json.loads(line) for line in Path(pairs).read_text().splitlines()])
