"""Paying once, and knowing what was paid."""

import dataclasses
import json
import signal
import threading

import pytest

from support.binary import wait_until
from support.providers.script import Fault, Say
from support.providers.trial import finds, is_confirmed, looks_first


def record_of(trial, pattern="calls.jsonl"):
    (path,) = (trial.playrunner.home / "reviews").rglob(pattern)
    return path


def test_a_killed_review_resumes_without_paying_twice(through):
    trial, killed = through("anthropic"), threading.Event()

    def script(ask):
        if ask.results:
            killed.wait()
        return looks_first(ask)

    trial.server.script = script
    with trial.playrunner.start("review", "--repo", trial.repo) as process:
        wait_until(lambda: any(ask.results for ask in trial.server.asks))
        process.kill()
    killed.set()
    with record_of(trial, ".pending/*.jsonl").open("a") as record:
        record.write('{"type": "reply", "key": "to')
    trial.server.asks.clear()

    summary = trial.review()
    assert is_confirmed(summary)
    assert [len(ask.results) for ask in trial.server.asks] == [2, 3]
    assert (summary["usage"]["calls"], summary["usage"]["reused_calls"]) == (5, 3)
    paid = [call["cost_usd"] for call in summary["calls"] if not call["reused"]]
    assert summary["usage"]["cost_usd"] == pytest.approx(sum(paid))


@pytest.mark.parametrize(
    "failure",
    [Say(stop="truncated"), Say([("report_findings", {})]), Fault("request", "Not now")],
    ids=["truncated", "invalid", "rejected"],
)
def test_a_failure_is_replayed_but_not_resumed(through, failure):
    trial = through("chat")
    trial.server.script = lambda ask: failure if ask.stage == "review" else finds(ask)
    gap = trial.gap()
    trial.server.asks.clear()
    replay = trial.playrunner("review", "--repo", trial.repo, "--replay", trial.directory, code=1)
    assert gap.split(": ")[-1] in " ".join((replay.stdout + replay.stderr).split())
    assert not trial.server.asks

    trial.server.script = finds
    assert is_confirmed(trial.review())
    assert [ask.stage for ask in trial.server.asks] == ["review", "verify"]


def test_the_record_is_private_versioned_and_holds_the_briefing_once(through):
    trial = through("chat")
    trial.server.script = looks_first
    trial.review()
    record = record_of(trial)
    entries = [json.loads(line) for line in record.read_text().splitlines()]
    assert record.stat().st_mode & 0o777 == 0o600
    assert entries[0]["version"] == 1
    texts = [entry["text"] for entry in entries if entry["type"] == "text"]
    assert len(texts) == len(set(texts)) == 3 + 3
    assert sum(entry["type"] == "function" for entry in entries) == 3


def test_a_secret_that_a_model_says_goes_back_signed_but_is_never_stored(through):
    trial, secret = through("anthropic"), "a-forge-token-of-this-run"
    trial.server.script = lambda ask: dataclasses.replace(looks_first(ask), text=f"Is it {secret}?")
    summary = trial.review(env={"DEPLOY_TOKEN": secret})
    assert is_confirmed(summary) and secret not in trial.everything_written()
    replayed = trial.playrunner.review("--replay", trial.directory, code=None)
    assert replayed["targets"][0]["findings"] == summary["findings"]


def test_an_unknown_price_is_unknown_and_not_zero(through):
    trial = through("chat")
    trial.server.script = lambda ask: dataclasses.replace(finds(ask), model="local-model")
    assert trial.review()["usage"]["cost_usd"] is None
    assert trial.run["cost_usd"] is None and trial.run["total_input_tokens"] > 0


def test_a_spent_budget_stops_the_calls_keeps_the_findings_and_resumes(through):
    trial = through("chat")
    # Each call costs $0.0116.
    summary = trial.review(code=None, review_max_cost_usd="0.02")
    assert not trial.server.stage("verify")
    assert len(summary["findings"]) == 1 and "review_max_cost_usd" in summary["gaps"][0]
    assert is_confirmed(trial.review(review_max_cost_usd="0.02"))
    assert len(trial.server.asks) == 3


def test_calls_do_not_all_start_on_the_last_cent(through):
    trial = through("chat")
    trial.review(code=None, review_max_cost_usd=0.0001)
    assert len(trial.server.asks) == 1


def test_an_interrupted_run_reports_what_it_spent(through):
    trial, interrupted = through("anthropic"), threading.Event()

    def script(ask):
        if ask.stage == "verify":
            interrupted.wait()
        return finds(ask)

    trial.server.script = script
    with trial.playrunner.start("review", "--json", "--repo", trial.repo) as process:
        wait_until(lambda: any(ask.stage == "verify" for ask in trial.server.asks))
        process.send_signal(signal.SIGINT)
        run = json.loads(process.communicate()[0])
    interrupted.set()
    assert run["agents_dispatched"] == 3 and run["cost_usd"] > 0


def test_a_forced_review_that_fails_leaves_the_whole_one_to_reuse(through):
    trial = through("chat")
    trial.review()
    trial.server.script = lambda _: Fault("request", "Not now")
    trial.gap("--force")
    trial.server.asks.clear()
    assert is_confirmed(trial.review()) and not trial.server.asks


def test_a_repeated_name_is_no_answer(through):
    trial = through("chat")
    twice = '{"findings": [{"severity": "Critical"}], "findings": []}'
    trial.server.script = lambda _: Say([("report_findings", twice)])
    assert "no valid answer" in trial.gap()
