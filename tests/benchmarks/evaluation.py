"""Scoring recorded cases again, which runs every stage of each review on its recorded calls."""

import json

from benchmarks.harness import Bench
from support.eval_cases import add_case, at, scripted, write_cases
from support.repos import Repo
from support.stub_model import StubModel


def run(bench: Bench) -> None:
    names = [f"case{number}x" for number in range(10 if bench.quick else 200)]
    playrunner, directory = bench.playrunner(), bench.directory()
    repo = Repo(directory / "project")
    repo.commit({"README": "A project.\n"})
    cases = write_cases(directory / "cases.jsonl", [add_case(repo, name, 5, 20) for name in names])
    findings = [at(name, line, topic) for name in names for topic, line in enumerate((5, 30))]
    with StubModel(scripted(review=findings)) as model:
        playrunner("eval", cases, "--output", directory / "run", env=model.env)
        model.shutdown()

    command = [bench.binary, "eval", cases, "--replay", directory / "run"]
    report = json.loads(playrunner(*command[1:], "--json").stdout)
    assert (report["true_positives"], report["calls"]) == (len(names), 5 * len(names))
    samples = bench.repeat(lambda: bench.once(command, env=playrunner.env), runs=3)
    name = f"Re-scoring {len(names)} recorded cases"
    bench.figure(name, [sample.wall for sample in samples], "s")
