"""Context recall on real history, and the cost of context in a large repository.

Recall needs clones, which are only read: CONTEXT_REPOSITORIES=PATH:PATH tests/bench context

A case is a commit that changed a function's first line and, in other files, lines that call it.
The function's file alone is committed on the parent and reviewed. A caller's file is found if
the briefing shows a line of it that names the function. Cases are chosen by the regular
expressions here, so they owe nothing to the parsers under test.
"""

import os
import re
import statistics
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from benchmarks.harness import Bench, Sample
from support.context_briefing import excerpts, related_code
from support.repos import Repo
from support.stub_model import StubModel

SCRIPT = r"(?:export )?(?:default )?(?:async )?function\*? (\w+)"
DEFINITIONS = {
    ".py": r"(?:async )?def (\w+)",
    ".go": r"func (?:\([^)]*\) )?(\w+)",
    ".rs": r"(?:pub\S* )?(?:const |async |unsafe )*fn (\w+)",
    ".js": SCRIPT,
    ".ts": SCRIPT,
    ".java": r"(?:public |protected |static )[\w<>\[\]?,. ]* (\w+)\(",
    ".sh": r"(?:function )?(\w+) ?\(\) \{",
    ".bash": r"(?:function )?(\w+) ?\(\) \{",
}
CASES_PER_REPOSITORY = 40
MOST_FILES = 30
BUDGET_TOKENS = 8000
BYTES_PER_TOKEN = 3


@dataclass
class Case:
    commit: str
    path: str
    callers: dict[str, set[str]]
    """For each calling file, the changed functions that it calls."""


def git(clone: Path, *words: str) -> str:
    done = subprocess.run(["git", "-C", clone, *words], capture_output=True, check=True)
    return done.stdout.decode(errors="replace")


def removed_lines(clone: Path, commit: str) -> dict[str, list[str]]:
    """The lines that a commit replaced, in each source file that it modified."""
    # Committed bundles repeat the source, and call nothing.
    sources = [*(f"*{suffix}" for suffix in DEFINITIONS), ":!dist/"]
    options = ["-p", "-U0", "-w", "--diff-filter=M"]
    files: dict[str, list[str]] = {}
    for line in git(clone, "diff-tree", *options, commit, "--", *sources).split("\n"):
        if line.startswith("--- a/"):
            lines = files.setdefault(line[6:].rstrip("\t"), [])
        elif line.startswith("-"):
            lines.append(line[1:].strip())
    return files


def defined(path: str, line: str) -> str | None:
    found = re.match(DEFINITIONS.get(Path(path).suffix, "$^"), line)
    return found[1] if found else None


def cases(clone: Path) -> Iterator[Case]:
    """At most one case for each commit, newest first."""
    for commit in git(clone, "rev-list", "--no-merges", "--max-count=4000", "HEAD").split():
        files = removed_lines(clone, commit)
        if len(files) > MOST_FILES:
            continue
        names = {path: {defined(path, line) for line in lines} for path, lines in files.items()}
        for path in files:
            call = r"(?<![\w$-]){}(?: |$)" if path.endswith("sh") else r"\b{}\("
            callers: dict[str, set[str]] = {}
            for name in filter(None, names[path]):
                # Where two files changed a function of one name, a call could be to either.
                if name.startswith("__") or sum(name in own for own in names.values()) > 1:
                    continue
                for other, lines in files.items():
                    code = (line for line in lines if not line.startswith(("#", "//", "*")))
                    is_peer = other != path and Path(other).suffix == Path(path).suffix
                    if is_peer and any(re.search(call.format(name), line) for line in code):
                        callers.setdefault(other, set()).add(name)
            if callers:
                yield Case(commit, path, callers)
                break


def borrowing(clone: Path, directory: Path) -> Repo:
    """An empty repository that can read a clone's objects."""
    repo = Repo(directory)
    objects = git(clone, "rev-parse", "--path-format=absolute", "--git-path", "objects")
    (directory / ".git/objects/info/alternates").write_text(objects)
    return repo


def commit_alone(repo: Repo, case: Case) -> str:
    repo.git("read-tree", f"{case.commit}^")
    repo.git("update-index", "--index-info", input=repo.git("ls-tree", case.commit, case.path))
    tree = repo.git("write-tree")
    return str(repo.git("commit-tree", "-p", f"{case.commit}^", "-m", "Change", tree))


def review(bench: Bench, model: StubModel, repo: Repo, commit: str, tokens: int) -> Sample:
    command = [bench.binary, "review", "--repo", repo, "--sha", commit]
    command += ["-e", f"review_context_tokens={tokens}"]
    return bench.once(command, code=None, env={**bench.playrunner().env, **model.env})


def found_callers(case: Case, section: str) -> set[str]:
    return {
        excerpt.path
        for excerpt in excerpts(section)
        for name in case.callers.get(excerpt.path, ())
        if re.search(rf"\b{name}\b", excerpt.text)
    }


def recall(bench: Bench, model: StubModel, clones: list[Path]) -> None:
    all_found = all_wanted = 0
    used = []
    for clone in clones:
        repo = borrowing(clone, bench.directory())
        chosen = list(islice(cases(clone), 3 if bench.quick else CASES_PER_REPOSITORY))
        found, wanted = 0, sum(len(case.callers) for case in chosen)
        for case in chosen:
            model.calls.clear()
            review(bench, model, repo, commit_alone(repo, case), BUDGET_TOKENS)
            section = related_code(model) if model.calls else ""
            found += len(found_callers(case, section))
            used.append(len(section.encode()) / BYTES_PER_TOKEN)
        if wanted:
            name = f"Recall in {clone.name}: {found} of {wanted} files, {len(chosen)} commits"
            bench.figure(name, [100 * found / wanted], "%")
        all_found, all_wanted = all_found + found, all_wanted + wanted
    if all_wanted:
        bench.figure("Recall of callers' files", [100 * all_found / all_wanted], "%")
        bench.figure("Budget used", used, "tokens")


def module(number: int) -> str:
    """About 4 KiB. One module in two hundred calls the function that changes."""
    callee = "settle_invoice" if number % 200 == 0 else f"helper_{number}"
    functions = (
        f"def step_{number}_{step}(order, limit={number * step % 977}):\n"
        f'    """Applies rule {number * 31 + step} to an order."""\n'
        f"    total = sum(line.price * {step} for line in order.lines)\n"
        f"    return {callee}(order, total) if total < limit else None\n\n\n"
        for step in range(20)
    )
    return "from billing import settle\n\n\n" + "".join(functions)


def large_repository(bench: Bench, model: StubModel) -> None:
    def project(count: int) -> tuple[Repo, str]:
        repo = Repo(bench.directory())
        files = {f"app/part_{n // 100}/module_{n}.py": module(n) for n in range(count - 1)}
        repo.git("config", "gc.auto", "0")
        repo.commit({**files, "billing/settle.py": "def settle_invoice(order, total):\n    pass\n"})
        commit = repo.commit({"billing/settle.py": "def settle_invoice(order):\n    pass\n"})
        repo.git("repack", "-adq")
        return repo, commit

    count = 1000 if bench.quick else 20_000
    small, large = project(count // 10), project(count)
    usual = bench.repeat(lambda: review(bench, model, *small, BUDGET_TOKENS))
    without = bench.repeat(lambda: review(bench, model, *large, 0))
    model.calls.clear()
    samples = bench.repeat(lambda: review(bench, model, *large, BUDGET_TOKENS))
    assert "calls `settle_invoice`" in related_code(model)
    baseline = statistics.median(sample.wall for sample in without)
    extra = [sample.wall - baseline for sample in samples]
    bench.figure(f"Time that context adds, {count:,} files", extra, "s")
    bench.growth("That whole review", usual, samples)


def small_functions(count: int) -> dict[str, str]:
    """Python files of 25 small functions each."""

    def function(file: int, step: int) -> str:
        return f"def step_{file}_{step}(order):\n    return apply_rule(order, {step})\n\n\n"

    return {
        f"app/part_{n // 100}/module_{n}.py": "".join(function(n, step) for step in range(25))
        for n in range(count)
    }


def added_files(repo: Repo, count: int) -> str:
    repo.commit({"rules.py": "def apply_rule(order, step):\n    return order\n"})
    return str(repo.commit(small_functions(count)))


def deleted_files(repo: Repo, count: int) -> str:
    """As many files stay as go, and those that stay are searched for the deleted names."""
    kept = {f"shop/part_{n // 100}/view_{n}.py": module(n) for n in range(count)}
    repo.commit({**kept, **small_functions(count)})
    repo.git("rm", "-rq", "app")
    return str(repo.commit())


def large_changes(bench: Bench, model: StubModel) -> None:
    def cpu(change: Callable[[Repo, int], str], count: int, tokens: int) -> list[float]:
        repo = Repo(bench.directory())
        repo.git("config", "gc.auto", "0")
        commit = change(repo, count)
        repo.git("repack", "-adq")
        samples = bench.repeat(lambda: review(bench, model, repo, commit, tokens), runs=3)
        assert model.calls
        model.calls.clear()
        return [sample.cpu for sample in samples]

    count = 400 if bench.quick else 4000
    for verb, change in [("adds", added_files), ("deletes", deleted_files)]:
        usual = statistics.median(cpu(change, count // 10, BUDGET_TOKENS))
        large = cpu(change, count, BUDGET_TOKENS)
        bench.figure(f"A commit that {verb} {count:,} files: CPU", large, "s")
        bench.figure("…over that of a tenth", [it / usual for it in large], "times")
        bench.figure("…without context", cpu(change, count, 0), "s")


def run(bench: Bench) -> None:
    paths = os.environ.get("CONTEXT_REPOSITORIES", "").split(os.pathsep)
    with StubModel() as model:
        recall(bench, model, [Path(path).absolute() for path in paths if path])
        large_repository(bench, model)
        large_changes(bench, model)
        model.shutdown()
