"""Webhook payloads. They name a pull request, and everything else is read from the forge."""

import json

import pytest

from support.forge_events import payload
from support.forge_flaws import source


def test_a_push_is_reviewed_once_however_often_it_is_delivered(forge, project, pods, model):
    pull = project.pull(source(race=12))
    [target] = pods.hear(payload(pull))["targets"]
    assert (target["verdict"], target["posting"]["status"]) == ("NEEDS_CHANGES", "posted")
    calls, writes = len(model.calls), len(forge.writes)
    assert pods.hear(payload(pull))["targets"][0]["posting"]["status"] == "unchanged"
    assert (len(model.calls), len(forge.writes)) == (calls, writes)

    # The push's own event is lost, and a maintainer's remark makes that good.
    pull.push(source() | {"more.py": "a = 1\n"})
    pods.hear(payload(pull, pull.say("maintainer", "Thanks")))
    assert pull.statuses == ["success"]


def test_events_that_need_nothing_cost_nothing(forge, project, pods, model):
    pull = project.pull(source(race=12))
    own = pull.say("bot", "<!-- playrunner:summary -->")
    others = [{"zen": "Hello", "hook_id": 1}, {"object_kind": "push"}, {"issue": {}, "comment": {}}]
    for event in (*others, payload(pull, own), payload(pull, action="closed")):
        assert pods.hear(event)["targets"] == []
    assert pods.hear(payload(pull), "-ereview_exclude_repos=shop")["targets"] == []
    assert not forge.requests

    assert pods.hear(payload(pull, pull.say("bot", "playrunner review")))["targets"] == []
    [skipped] = pods.hear(payload(pull, pull.say("reader", "Hello")))["targets"]
    assert "write access" in skipped["skip_reason"]
    pull.state = "closed"
    assert pods.hear(payload(pull))["targets"] == []
    assert not model.calls and not forge.writes


def test_a_forged_payload_proves_nothing(github, pods, model):
    pull = github.project("acme/shop", source()).pull(source(race=12))
    [blocker] = pods.hear(payload(pull))["targets"][0]["findings"]
    model.calls.clear()
    for command in (f"dismiss {blocker['fingerprint']}", "ask why", "review again"):
        event = payload(pull, pull.say("maintainer", f"playrunner {command}"))
        pull.all_comments.pop()
        assert pods.hear(event)["targets"][0]["verdict"] == "NEEDS_CHANGES"

    foreign = github.project("strangers/tool", source())
    foreign.private = False
    assert "may be forged" in pods.hear(payload(foreign.pull(source(race=3))), code=1)["error"]
    assert not model.calls and pull.statuses == ["failure"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("payload=%7B%7D", "is not JSON"),
        ("", "is not JSON"),
        ("[" * 100_000, "is not JSON"),
        ("[1]", "not the payload of"),
        ('{"hello": 1}', "not the payload of"),
        ('{"pull_request": {"number": "1; x"}}', "no number"),
        ('{"pull_request": {"number": 1}}', "names no repository"),
        (None, "larger than 25 MiB"),
    ],
    ids=range(8),
)
def test_a_bad_payload_is_refused_with_its_cause(github, playrunner, model, text, cause):
    (playrunner.home / "event.json").write_text(" " * (26 << 20) if text is None else text)
    assert cause in playrunner("review", "--event", "event.json", "--post", code=1).stderr
    assert not model.calls and not github.requests


def test_a_payload_cannot_name_another_host(github, gitlab, pods, model):
    pull = gitlab.project("acme/shop", source()).pull(source(race=12))
    result = pods.hear(payload(pull), env={"GITLAB_HOST": "", "GITLAB_TOKEN": ""}, code=1)
    assert "not a configured forge" in result["error"]
    assert not (model.calls or github.requests or gitlab.requests)


def test_a_payload_as_windows_saves_it(github, playrunner, pods):
    pull = github.project("acme/shop", source()).pull(source(race=12))
    (playrunner.home / "e.json").write_text(json.dumps(payload(pull)) + "\r\n", "utf-16")
    assert playrunner.review("--no-sandbox", "--event", "e.json")["targets"][0]["url"] == pull.url


def test_a_merge_queue_gets_the_pull_request_s_status(github, pods, model):
    project = github.project("acme/shop", source())

    def queue(pull, base="main", code=0):
        ref = f"refs/heads/gh-readonly-queue/{base}/pr-{pull.number}-{pull.base_sha}"
        commit = project.commit(ref, pull.head, {"queued.py": "q = 1\n"})
        group = {"head_ref": ref, "head_sha": "f" * 40}
        event = {"action": "checks_requested", "merge_group": group}
        for _ in range(2):
            pods.hear(event | {"repository": {"html_url": project.url}}, code=code)
        return [status["state"] for status in project.statuses if status["sha"] == commit]

    clean, flawed = project.pull({"fine.py": "a = 1\n"}), project.pull(source(race=12))
    pods.run(clean.url, flawed.url, "--post")
    model.calls.clear()
    assert (queue(clean), queue(flawed), queue(clean, "other", 1)) == (["success"], ["failure"], [])
    assert not model.calls


def test_on_gitlab_the_status_joins_the_head_s_merged_results_pipeline(gitlab, pods, model):
    project = gitlab.project("acme/shop", source())
    pull = project.pull({"first.py": "a = 1\n"})
    pull.merge_result()
    project.statuses.append({"sha": pull.merged_results[0][1], "name": "unit", "state": "failed"})
    pull.push(source(race=12))
    # The failed pipeline is an earlier push's.
    assert "skip_reason" not in pods.one(pull.url)

    def joined():
        pods.hear(payload(pull))
        return [(s.get("pipeline_id"), s["state"]) for s in project.statuses[1:]]

    first = pull.merge_result()
    assert joined() == joined() == [(first, "failed")]
    model.calls.clear()
    again = pull.merge_result()
    assert joined() == [(first, "failed"), (again, "failed")] and not model.calls
