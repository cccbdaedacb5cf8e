"""Services that are busy, for a while or for good."""

import pytest

from support.providers.script import Fault
from support.providers.server import ADAPTERS, StandIn
from support.providers.trial import (
    SMALL_WINDOW,
    Trial,
    Turnstile,
    at_first,
    commit_parts,
    finds,
    is_whole,
)

BUSY = {429: Fault("rate"), 503: Fault("server", status=503), 529: Fault("server", status=529)}


@pytest.mark.parametrize(
    ("route", "status"),
    [*[(route, 429) for route in ADAPTERS], ("bedrock", 503), ("anthropic", 529)],
)
def test_a_busy_service_that_names_no_wait_spends_no_retries(through, route, status):
    trial = through(route)
    trial.server.script = at_first(lambda _: BUSY[status], times=2)
    summary = trial.review(review_model_retries=1)
    assert is_whole(summary) and summary["usage"]["calls"] == 3


@pytest.mark.exhaustive
def test_a_quota_by_the_minute_is_waited_out_by_default(through):
    trial = through("bedrock")
    asks = trial.server.asks
    trial.server.script = lambda a: BUSY[429] if a.arrived < asks[0].arrived + 30 else finds(a)
    assert is_whole(trial.review())


@pytest.mark.parametrize("status", BUSY)
def test_patience_ends_when_nobody_is_answered(through, status):
    trial = through("anthropic")
    trial.server.script = lambda _: BUSY[status]
    gap = trial.gap(review_model_patience=1)
    assert f"HTTP {status}" in gap and "review_model_patience" in gap
    assert not trial.run["cost_usd"]


def test_no_retries_means_none_for_a_rate_limit_either(through):
    trial = through("chat")
    trial.server.script = lambda _: Fault("rate", wait=0.01)
    assert "HTTP 429" in trial.gap(review_model_retries=0)
    assert len(trial.server.asks) == 2


@pytest.mark.parametrize("route", ["anthropic", "gemini"])
def test_every_part_is_reviewed_by_a_service_that_admits_one_at_a_time(playrunner, repo, route):
    commit_parts(repo, 12)
    with StandIn(route) as server:
        trial = Trial(playrunner, repo, server)
        server.script = turnstile = Turnstile(0.1)
        assert is_whole(trial.review(review_context_window=SMALL_WINDOW, review_model_retries=1))
    assert len(server.asks) > turnstile.admitted > 2 * 12
