"""A blocker stands until its code is gone, it is refuted, or a maintainer dismisses it."""

import json
import random
import threading

import pytest

from support.forge_flaws import FLAWS, flaw, missing, source, spotting
from support.reviews import github_token
from support.stub_model import finding, text_of, verdict

READY, BLOCKED = "READY_FOR_HUMAN_REVIEW", "NEEDS_CHANGES"
FAILED = {"failure", "failed"}
MENDED = {"app.py": source()["app.py"] + "mended = True\n"}


def summaries(pull):
    return [c for c in pull.comments if c.body.startswith("<!-- playrunner:summary")]


@pytest.fixture
def shop(github):
    return github.project("acme/shop", source())


@pytest.fixture
def blocked(project, pods, model):
    """A pull request with a posted blocker, which the lenses will not find again."""
    pull = project.pull(source(race=12))
    pods.one(pull.url, "--post")
    model.answer = missing
    model.calls.clear()
    return pull


def delete_summary(pull):
    pull.all_comments.remove(pull.comments[0])


def delete_everything(pull):
    pull.all_comments.clear()


def close_thread_and_delete_summary(pull):
    delete_summary(pull)
    pull.inline[0].edit(pull.inline[0].body.replace("playrunner:finding", "playrunner:fixed"))


def lower_thread_and_delete_summary(pull):
    delete_summary(pull)
    pull.inline[0].edit(pull.inline[0].body.replace("**Major**", "**Nit**"))


def damage_state(pull):
    pull.comments[0].edit(pull.comments[0].body.replace("playrunner:state ", "playrunner:state A"))


LOSSES = [
    delete_summary,
    delete_everything,
    close_thread_and_delete_summary,
    lower_thread_and_delete_summary,
    damage_state,
]


@pytest.mark.parametrize("lose", LOSSES)
@pytest.mark.parametrize("push", [{}, source(race=12, above=4)], ids=["same commit", "pushed"])
def test_lost_comments_are_claims_to_verify_again(blocked, pods, model, lose, push):
    lose(blocked)
    if push:
        blocked.push(push)
    target = pods.one(blocked.url, "--post")
    [kept] = target["findings"]
    assert (target["verdict"], kept["evidence_status"]) == (BLOCKED, "verified")
    assert (kept["line"], kept["evidence"]) == (16 if push else 12, flaw("race"))
    assert "success" not in blocked.statuses and len(summaries(blocked)) == 1
    assert len(blocked.inline) == 1 and "**Major**" in blocked.inline[0].body

    blocked.push(MENDED)
    assert pods.one(blocked.url, "--post")["verdict"] == READY


def test_a_thread_alone_outlasts_a_force_push(blocked, pods):
    delete_summary(blocked)
    blocked.push(source(race=12, above=30), force=True)
    [kept] = pods.one(blocked.url, "--post")["findings"]
    assert (kept["line"], kept["description"], kept["severity"]) == (42, FLAWS["race"], "Major")
    assert set(blocked.statuses) <= FAILED


@pytest.mark.parametrize(
    "keys", [("a" * 40, "b" * 40), ("short", "short")], ids=["rotated", "none"]
)
def test_a_blocker_with_no_thread_outlasts_its_key(github, shop, pods, model, keys):
    far = finding("app.py", 108, "setting_108 = 108", description="Far from any edit.")
    pull, model.answer = (
        shop.pull(MENDED | {"app.py": "first = 0\n" + source()["app.py"]}),
        spotting(far),
    )
    job = {"GITHUB_TOKEN": "ghs_" + github.token}
    github.tokens[job["GITHUB_TOKEN"]] = "bot"
    pods.one(pull.url, "--post", env={"OPENAI_API_KEY": keys[0], **job})
    model.answer = lambda stage, _: verdict(far["evidence"]) if stage == "verify" else {}
    pull.push({"app.py": "second = 0\n" + source()["app.py"]}, force=True)
    target = pods.one(pull.url, "--post", env={"OPENAI_API_KEY": keys[1], **job})
    assert [each["description"] for each in target["findings"]] == ["Far from any edit."]
    assert (pull.inline, pull.statuses) == ([], ["failure"])


def test_an_older_signed_summary_clears_nothing(shop, pods, model):
    pull, model.answer = shop.pull(source(race=12)), missing
    pods.one(pull.url, "--post")
    passed, model.answer = pull.comments[0].body, spotting()
    pods.one(pull.url, "--post", "--force")
    pull.comments[0].edit(passed)
    pull.all_comments.remove(pull.inline[0])
    model.answer = missing
    assert pods.one(pull.url, "--post")["verdict"] == BLOCKED
    assert pull.statuses == ["success", "failure"]


def test_a_blocker_of_which_nothing_remains_needs_a_maintainer(shop, pods, model):
    pull, model.answer = shop.pull(source(race=12)), missing
    pull.check("playrunner", "failure", description="Needs changes: 1 major", target_url=pull.url)
    [lost] = pods.one(pull.url, "--post")["findings"]
    assert lost["rule_id"] == "RECORD-001"
    pull.push({"README.md": "More.\n"})
    assert pods.one(pull.url, "--post")["verdict"] == BLOCKED
    pull.say("maintainer", f"playrunner dismiss {lost['fingerprint']}")
    assert pods.one(pull.url, "--post")["verdict"] == READY


def test_a_blocker_that_is_found_again_takes_the_lost_ones_place(shop, pods):
    pull = shop.pull(source(race=12))
    pull.check("playrunner", "failure", description="Needs changes: 1 major", target_url=pull.url)
    assert [each["line"] for each in pods.one(pull.url, "--post")["findings"]] == [12]
    pull.push(MENDED)
    assert pods.one(pull.url, "--post")["verdict"] == READY


def test_a_milder_second_report_is_verified_as_the_blocker(blocked, pods, model):
    model.answer = spotting(severity="Nit")
    blocked.push(source(race=12, above=1))
    assert pods.one(blocked.url, "--post")["verdict"] == BLOCKED


@pytest.mark.parametrize("count", [110, 1000])
def test_no_blocker_is_dropped_for_size(shop, pods, model, count):
    noise = random.Random(count)
    lines = [f"value_{noise.randbytes(8).hex()} = {n}" for n in range(count)]
    found = [
        finding("many.py", n, line, description=noise.randbytes(300).hex())
        for n, line in enumerate(lines, 1)
    ]
    pull = shop.pull({"many.py": "\n".join(lines) + "\n"})
    batches = iter([found[:500], found[500:]])
    model.answer = lambda *_: {"findings": next(batches, [])}
    options = ("--post", "-ereview_verify_enabled=false", "-ereview_explore_enabled=false")
    assert pods.one(pull.url, *options)["findings_count"]["major"] == count
    pull.push({"README.md": "More.\n"})
    assert pods.one(pull.url, *options)["findings_count"]["major"] == count
    assert pull.statuses == ["failure"]


class TestOneCommitInTwoPullRequests:
    @pytest.fixture
    def pair(self, project):
        """The second is against a base that holds the defect already."""
        pull = project.pull(source(race=12))
        flawed = pull.head
        pull.push({"notes.py": "fine = True\n"})
        return pull, project.twin(pull, flawed)

    def test_has_the_worst_status(self, forge, pair, pods):
        pull, twin = pair
        pods.one(pull.url, "--post")
        assert pods.one(twin.url, "--post")["verdict"] == READY
        assert set(pull.statuses) <= FAILED
        forge.requests.clear()
        pods.run(pull.url, twin.url, "--post")
        assert forge.writes == []

        pull.state = "closed"
        pods.one(twin.url, "--post")
        assert twin.statuses[-1] == "success"

    def test_is_not_passed_before_both_are_reviewed(self, pair, pods):
        pull, twin = pair
        pods.one(twin.url, "--post")
        assert pull.statuses == ["pending"]
        pods.one(pull.url, "--post")
        assert pull.statuses[-1] in FAILED

    def test_passes_once_both_have(self, pair, pods, model):
        model.answer = missing
        pods.run(*(pull.url for pull in pair), "--post")
        assert pair[0].statuses == ["pending", "success"]

    def test_is_repaired_by_a_run_on_either(self, pair, pods, model):
        pods.run(*(pull.url for pull in pair), "--post")
        model.calls.clear()
        for pull in pair:
            pull.check("playrunner", "success", target_url=pair[1].url)
            pods.one(pull.url, "--post")
            assert pull.statuses[-1] in FAILED and model.calls == []


def test_runs_that_post_at_once_leave_one_summary_and_the_blocker(forge, project, pods, model):
    pull, respond, both = project.pull(source(race=12)), forge.respond, threading.Barrier(2)

    def together(request):
        if request.method == "POST" and b"playrunner:summary" in request.data:
            both.wait(60)
        return respond(request)

    forge.respond = together
    model.answer = lambda stage, asked: (missing if asked["model"] == "a" else spotting())(
        stage, asked
    )
    runs = [
        pods.new().start("review", "--no-sandbox", pull.url, "--post", "--model", m) for m in "ab"
    ]
    assert [(run.communicate(), run.returncode)[1] for run in runs] == [0, 0]
    [summary] = summaries(pull)
    assert len(pull.comments) == 2 and "Posted twice" in pull.comments[1].body
    assert "### Needs changes" in summary.body and pull.statuses[-1] in FAILED


def test_a_second_summary_and_thread_are_retired_for_free(blocked, pods, model):
    for comment in list(blocked.all_comments):
        blocked.say("bot", comment.body, comment.place)
    pods.one(blocked.url, "--post")
    assert ["Posted twice" in c.body for c in blocked.all_comments] == [False, False, True, True]
    assert model.calls == []


@pytest.mark.parametrize(
    ("status", "key"), [(404, "a" * 40), (401, "b" * 40), (400, "a" * 40)], ids=str
)
def test_an_operators_error_replaces_no_finished_review(github, shop, pods, model, status, key):
    pulls = [shop.pull(source(race=12)), *(shop.pull({"a.py": f"a = {n}\n"}) for n in range(5))]
    sweep = ("--org", f"{github.url}/acme", "--post", "-ereview_model_concurrency=1")
    pods.run(*sweep, env={"OPENAI_API_KEY": "a" * 40})
    before = [(pull.statuses, [c.body for c in pull.all_comments]) for pull in pulls]
    model.answer = lambda *_: status
    model.calls.clear()
    run = pods.run(*sweep, "--model", "misspelt", env={"OPENAI_API_KEY": key}, code=1)
    assert f"HTTP {status}" in run["error"] and (status == 400 or len(model.calls) == 1)
    assert [(pull.statuses, [c.body for c in pull.all_comments]) for pull in pulls] == before


def test_the_rules_run_though_a_check_has_failed(forge, project, pods, model):
    pull = project.pull({"deploy.py": f'token = "{github_token()}"\n'})
    pull.check("optional", "failure" if "GITHUB_TOKEN" in forge.env else "failed")
    target = pods.one(pull.url, "--post", "-efail_on_regressions=true", code=2)
    assert (target["verdict"], target["ci_preflight_failed"], model.calls) == (BLOCKED, True, [])
    assert pull.statuses[-1] in FAILED and "Only the built-in rules" in pull.comments[0].body
    assert github_token() not in json.dumps([comment.body for comment in pull.all_comments])


def test_a_failed_check_hides_no_standing_blocker(forge, blocked, pods, model):
    failed = "failure" if "GITHUB_TOKEN" in forge.env else "failed"
    blocked.push({"notes.py": "n = 1\n"})
    blocked.check("optional", failed)
    target = pods.one(blocked.url, "--post", "-efail_on_regressions=true", code=2)
    assert (target["verdict"], model.calls) == (BLOCKED, []) and blocked.statuses[-1] in FAILED
    blocked.push(MENDED)
    assert pods.one(blocked.url, "--post")["verdict"] == READY


def test_a_blocker_that_was_not_checked_is_not_tallied_at_its_old_line(forge, blocked, pods):
    blocked.push(source(race=12, above=4))
    blocked.check("optional", "failure" if "GITHUB_TOKEN" in forge.env else "failed")
    pods.one(blocked.url, "--post")
    delete_everything(blocked)
    [kept] = pods.one(blocked.url, "--post", "-ereview_require_ci_passing=false")["findings"]
    assert (kept["line"], kept["evidence"]) == (16, flaw("race"))


@pytest.mark.parametrize("old", [None, source()["app.py"]], ids=["renamed", "moved"])
def test_a_blocker_follows_its_code_to_another_file(blocked, pods, model, old):
    model.answer = lambda stage, _: (
        verdict("", "inconclusive") if stage == "verify" else {"findings": []}
    )
    blocked.push({"app.py": old, "moved.py": source(race=12, above=3)["app.py"]})
    target = pods.one(blocked.url, "--post")
    assert [(it["file"], it["line"]) for it in target["findings"]] == [("moved.py", 15)]
    assert target["verdict"] == BLOCKED and blocked.statuses[-1] in FAILED


def test_the_newest_run_of_a_check_counts(shop, pods):
    pull = shop.pull(MENDED)
    pull.check("unit", "failure", run=True, suite=1)
    pull.check("unit", "success", run=True, suite=2)
    assert pods.one(pull.url)["verdict"] == READY
    pull.check("unit", "failure", run=True, suite=3, app=2)
    pull.check("unit", "success", run=True, suite=4)
    assert pods.one(pull.url)["verdict"] == "SKIPPED"


def test_the_comment_and_the_table_show_what_did_not_block(github, pods, model):
    settings = {
        "CHECKLIST.md": "```\ngrep absent app.py\n```\n",
        ".playrunner.yml": "allow:\n  - path: deploy.py\n",
    }
    pull = github.project("acme/shop", source() | settings).pull(
        {"deploy.py": f'token = "{github_token()}"\nport = 1\n'}
    )
    withdrawn = finding("deploy.py", 2, "port = 1", severity="Critical", fix="No fix needed.")
    model.answer = spotting(withdrawn)
    for _ in ("reviewed", "restored from the comment"):
        table = pods.new()("review", "--no-sandbox", "--org", f"{github.url}/acme", "--post").stdout
        assert "acme/shop#1  1 checklist command failed" in table
    failed = "**A checklist command failed here and on the base:** `grep absent"
    for text in (failed, "Retracted by", "Allowed by"):
        assert text in pull.comments[0].body
    assert pull.project.statuses[-1]["description"].endswith("1 checklist command failed")


def test_a_comment_says_what_was_not_reviewed_and_only_the_operator_why(github, pods, model):
    project = github.project("acme/shop", source() | {"CHECKLIST.md": "```\nmake test\n```\n"})
    pull, address = project.pull(source(race=12)), model.url.split("/")[2]
    model.answer = lambda stage, asked: 400 if stage == "security" else spotting()(stage, asked)
    gateway = ("-esandbox_backend=openshell", "-esandbox_gateway=http://127.0.0.1:9")
    run = pods.new().review(
        pull.url, "--post", *gateway, env={"PLAYRUNNER_SANDBOX_BACKEND": ""}, code=1
    )
    assert "127.0.0.1:9" in run["error"] and address in run["error"]
    text = pull.comments[0].body
    assert "the checklist could not be run" in text and "part of the change was not" in text
    told = text + "".join(text_of(m) for r in model.requests("verify") for m in r["messages"])
    assert "127.0.0.1:9" not in told and address not in told
