"""A review in twelve parts, by a provider that admits one request a second."""

from benchmarks.harness import Bench
from support.providers.server import StandIn
from support.providers.trial import SMALL_WINDOW, Turnstile, commit_parts
from support.repos import Repo

INTERVAL = 1


def review(bench: Bench, repo: Repo) -> tuple[float, float]:
    """Its time over the least possible, and the requests sent for each that was admitted."""
    playrunner = bench.playrunner()
    with StandIn("anthropic") as server:
        server.script = turnstile = Turnstile(INTERVAL)
        env, _ = server.settings(playrunner.home)
        window = f"-ereview_context_window={SMALL_WINDOW}"
        command = [bench.binary, "review", "--no-sandbox", "--repo", repo, window]
        sample = bench.once(command, code=2, env=playrunner.env | env, cwd=playrunner.home)
    # The first request need not wait.
    least = (turnstile.admitted - 1) * INTERVAL
    return sample.wall / least, len(server.asks) / turnstile.admitted


def run(bench: Bench) -> None:
    repo = Repo(bench.directory() / "project")
    commit_parts(repo, 3 if bench.quick else 12)
    times, requests = zip(
        *[review(bench, repo) for _ in range(1 if bench.quick else 3)], strict=True
    )
    bench.figure("One request a second is admitted: time over the least possible", times, "times")
    bench.figure("…requests sent for each that is admitted", requests, "")
