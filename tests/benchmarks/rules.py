"""What the built-in rules block in real history: RULES_REPOSITORIES=PATH:PATH tests/bench rules

Each blocking hit is printed on stderr, to be judged by reading it. The clones are only read.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

from benchmarks.harness import Bench

COMMITS_PER_REPOSITORY = 60


def run(bench: Bench) -> None:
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
