"""The rules' growth, and what they block in real history.

RULES_REPOSITORIES=PATH:PATH tests/bench rules

Each blocking hit is printed on stderr, to be judged by reading it. The clones are only read.
"""

import hashlib
import json
import os
import statistics
import subprocess
import sys
from pathlib import Path

from benchmarks.harness import Bench
from support.repos import Repo

COMMITS_PER_REPOSITORY = 60


def growth(bench: Bench) -> None:
    def cpu(count: int) -> list[float]:
        repo = Repo(bench.directory())
        values = [hashlib.sha256(b"%d" % n).hexdigest() for n in range(count)]
        repo.commit({f"d{n // 50}/{n}.yml": f"access_token: {v}\n" for n, v in enumerate(values)})
        repo.git("gc", "-q")
        command = [bench.binary, "review", "--provider", "rules", "--repo", repo]
        samples = bench.repeat(lambda: bench.once(command, 2, env=bench.playrunner().env), 3)
        return [sample.cpu for sample in samples]

    count = 50 if bench.quick else 500
    tenth, whole = statistics.median(cpu(count)), cpu(count * 10)
    bench.figure(f"{count * 10:,} files, each with its own secret: CPU", whole, "s")
    bench.figure("…over that of a tenth", [each / tenth for each in whole], "times")


def history(bench: Bench) -> None:
    count = 5 if bench.quick else COMMITS_PER_REPOSITORY
    playrunner = bench.playrunner()
    reviewed = blocked = 0
    for clone in filter(None, os.environ.get("RULES_REPOSITORIES", "").split(os.pathsep)):
        history = ["git", "-C", clone, "rev-list", "--no-merges", f"--max-count={count}", "HEAD"]
        for commit in subprocess.check_output(history, text=True).split():
            target = ["--repo", Path(clone).absolute(), "--sha", commit]
            done = playrunner("review", "--json", "--provider", "rules", *target, code=None)
            reviewed += done.returncode != 1
            if done.returncode == 2:
                blocked += 1
                for hit in json.loads(done.stdout)["targets"][0]["findings"]:
                    print(clone, commit, hit["rule_id"], hit["file"], hit["line"], file=sys.stderr)
    if reviewed:
        bench.figure(f"Commits that the rules block, of {reviewed}", [blocked], "")


def run(bench: Bench) -> None:
    growth(bench)
    history(bench)
