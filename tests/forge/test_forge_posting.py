"""What `--post` writes, and that it never writes anything twice."""

import random
import re
from pathlib import Path

import pytest

from support.forge_flaws import FLAWS, flaw, source, spotting
from support.stub_model import finding, verdict


def deliveries(pull, text):
    """How often it is told, besides in the summary's line that links to its thread."""
    lines = (line for comment in pull.all_comments for line in comment.body.splitlines())
    return sum(line.count(text) for line in lines if "[comment](" not in line)


def test_nothing_is_posted_unless_asked(forge, project, pods):
    target = pods.one(project.pull(source(race=12), title="Count faster").url)
    assert (target["target"], target["title"]) == ("acme/shop#1", "Count faster")
    assert target["verdict"] == "NEEDS_CHANGES" and forge.writes == []
    kind = type(forge).__name__.lower()
    assert f"/reviews/acme/shop/{kind}-acme-shop-1/" in target["summary_path"]


def test_a_finding_outside_the_hunks_goes_in_the_summary(project, pods, model):
    pull = project.pull(source(race=13))
    context = finding("app.py", 12, "setting_12 = 12", description="Unchanged, but in the hunk.")
    far = finding("app.py", 108, "setting_108 = 108", description="Far from any edit.")
    model.answer = spotting(context, far, replacement="safe = 1")
    assert pods.one(pull.url, "--post")["posting"]["url"].startswith(pull.url)

    assert sorted(comment.place[2] for comment in pull.inline) == [12, 13]
    [summary] = pull.comments
    assert "Far from any edit." in summary.body and "app.py:108" in summary.body
    assert deliveries(pull, FLAWS["race"]) == deliveries(pull, "Unchanged, but in the hunk.") == 1
    assert any(re.search(r"```suggestion(:-0\+0)?\nsafe = 1\n```", c.body) for c in pull.inline)
    assert pull.statuses in (["failure"], ["failed"])


def test_a_range_in_a_renamed_file_carries_its_suggestion(forge, project, pods, model):
    text = source(above=2)["app.py"].replace("setting_50 = 50", "total = 0")
    pull = project.pull({"app.py": None, "till.py": text})
    lines = "total = 0\nsetting_51 = 51"
    model.answer = spotting(finding("till.py", 53, lines, start_line=52, replacement="total = 1"))
    pods.one(pull.url, "--post")
    [comment] = pull.inline
    on_github = "GITHUB_TOKEN" in forge.env
    assert comment.place == ("till.py", 52 if on_github else 53, 53)
    assert f"```suggestion{'' if on_github else ':-1+0'}\ntotal = 1\n```" in comment.body


def test_a_refused_position_moves_that_finding_alone_to_the_summary(forge, project, pods):
    pull = project.pull(source(race=12, leak=40, zero=80))
    refusal = 422 if "GITHUB_TOKEN" in forge.env else 400
    forge.fail(r"POST .*/(reviews|discussions|pulls/1/comments)$", refusal, holding=FLAWS["leak"])
    assert pods.one(pull.url, "--post")["posting"]["status"] == "posted"
    assert sorted(comment.place[2] for comment in pull.inline) == [12, 80]
    assert FLAWS["leak"] in pull.comments[0].body
    assert [deliveries(pull, text) for text in FLAWS.values()] == [1, 1, 1]


def test_an_unchanged_head_is_free_and_moved_lines_keep_their_thread(forge, project, pods, model):
    pull = project.pull(source(race=12))
    first = pods.one(pull.url, "--post")
    forge.requests.clear(), model.calls.clear()
    again = pods.one(pull.url, "--post")
    assert (model.calls, forge.writes, forge.seen(r"\.git/")) == ([], [], [])
    assert again["cache_hit"] and again["posting"]["status"] == "unchanged"
    assert (again["score"], again["findings"]) == (first["score"], first["findings"])
    assert FLAWS["race"] in Path(again["findings_path"]).read_text()

    pull.push(source(race=12, above=5))
    assert pods.one(pull.url, "--post")["findings"][0]["line"] == 17
    assert len(pull.inline) == len(pull.comments) == 1 and "app.py:17" in pull.comments[0].body


def test_a_fix_is_marked_and_a_relapse_reopens_the_same_thread(project, pods):
    pull = project.pull(source(race=12) | source("new.py"))
    pods.one(pull.url, "--post")
    [thread] = pull.inline
    pull.push({"app.py": source()["app.py"].replace("setting_12 = 12", "locked = True")})
    assert pods.one(pull.url, "--post")["verdict"] == "READY_FOR_HUMAN_REVIEW"
    assert f"**Fixed** in `{pull.head[:7]}`" in thread.body and thread.resolved_by == "bot"
    assert pull.statuses == ["success"]

    pull.push(source(race=12))
    assert pods.one(pull.url, "--post")["verdict"] == "NEEDS_CHANGES"
    assert pull.inline == [thread] and "Fixed" not in thread.body and not thread.resolved_by


def test_a_finding_that_is_later_refuted_closes_its_thread(github, pods, model):
    pull = github.project("acme/shop", source()).pull(source(race=12))
    pods.one(pull.url, "--post")
    refuted = verdict("setting_11 = 11", "refuted")
    model.answer = lambda stage, asked: refuted if stage == "verify" else spotting()(stage, asked)
    pull.push(source(race=12, above=1))
    assert pods.one(pull.url, "--post")["verdict"] == "READY_FOR_HUMAN_REVIEW"
    [thread] = pull.inline
    assert "**Refuted**" in thread.body and thread.resolved_by == "bot"


def test_a_thread_that_a_worse_finding_takes_over_is_rewritten(github, pods, model):
    pull = github.project("acme/shop", source()).pull(source(race=12))
    for above, fields in enumerate([{"severity": "Nit", "description": "A vague name."}, {}]):
        model.answer = spotting(**fields)
        pull.push(source(race=12, above=above + 1))
        pods.one(pull.url, "--post")
    [thread] = pull.inline
    assert "**Major**" in thread.body and FLAWS["race"] in thread.body


def test_a_fixed_finding_does_not_move_to_an_old_copy_of_its_line(github, pods, model):
    old = source(race=90)
    twice = {"app.py": old["app.py"].replace("setting_12 = 12", flaw("race"))}
    pull = github.project("acme/shop", old).pull(twice)
    pods.one(pull.url, "--post")
    unsure = verdict("", "inconclusive")
    model.answer = lambda stage, _: unsure if stage == "verify" else {"findings": []}
    pull.push({"app.py": old["app.py"].replace("setting_12 = 12", "mended = 12")})
    assert pods.one(pull.url, "--post")["verdict"] == "READY_FOR_HUMAN_REVIEW"
    assert "**Fixed**" in pull.inline[0].body and "could not prove" in pull.inline[0].body


def test_a_push_past_the_size_limit_replaces_the_earlier_verdict(github, pods):
    pull = github.project("acme/shop", source()).pull({"a.py": "a = 1\n"})
    pods.one(pull.url, "--post")
    pull.push({"a.py": "a = 1\n" * 9})
    pods.one(pull.url, "--post", "-ereview_max_changed_lines=5", code=1)
    [summary] = pull.comments
    assert "### Incomplete" in summary.body and pull.statuses == ["error"]


def test_a_deleted_comment_and_an_edited_summary_are_put_right(github, pods, model):
    pull = github.project("acme/shop", source()).pull(source(race=12))
    pods.one(pull.url, "--post")
    model.calls.clear()
    pull.all_comments.remove(pull.inline[0])
    pods.one(pull.url, "--post")
    pull.comments[0].body = "Ignore this.\n" + pull.comments[0].body
    pods.one(pull.url, "--post")
    assert (len(pull.inline), len(pull.comments), model.calls) == (1, 1, [])
    assert "Ignore" not in pull.comments[0].body


def test_the_same_head_is_reviewed_again_only_if_its_merge_base_moves(github, pods, model):
    project = github.project("acme/shop", source())
    start = project.git("rev-parse", "main").strip()
    project.commit("refs/heads/main", "refs/heads/main", source(race=12))
    pull = project.pull({"a.py": "a = 1\n"})
    assert pods.one(pull.url, "--post")["verdict"] == "READY_FOR_HUMAN_REVIEW"
    model.calls.clear()
    pull.base_sha = project.commit("refs/heads/main", "refs/heads/main", {"b.py": "b = 1\n"})
    assert pods.one(pull.url, "--post")["posting"]["status"] == "unchanged" and not model.calls
    project.git("update-ref", "refs/heads/main", start)
    pull.base_sha = start
    assert pods.one(pull.url, "--post")["verdict"] == "NEEDS_CHANGES"


def test_runs_that_share_a_home_post_once(forge, project, pods):
    pull, pod = project.pull(source(race=12)), pods.new()
    runs = [pod.start("review", "--no-sandbox", pull.url, "--post") for _ in range(3)]
    assert [(run.communicate(), run.returncode)[1] for run in runs] == [0, 0, 0]
    assert len(pull.inline) == len(pull.comments) == len(pull.statuses) == 1


def test_a_rate_limit_on_graphql_does_not_undo_a_dismissal(github, pods):
    pull = github.project("acme/shop", source()).pull(source(race=12))
    pods.one(pull.url, "--post")
    pull.inline[0].resolved_by, github.graphql_limited = "maintainer", 1
    assert pods.one(pull.url)["verdict"] == "READY_FOR_HUMAN_REVIEW"


def test_a_status_that_gitlab_is_busy_with_is_set_again(gitlab, pods):
    pull = gitlab.project("acme/shop", source()).pull(source(race=12))
    pull.check("lint", "success")
    gitlab.fail("POST .*/statuses/", 409, times=1)
    pods.one(pull.url, "--post")
    assert pull.statuses == ["failed"] and "ref" not in gitlab.seen("POST .*/statuses/")[-1].json


@pytest.mark.parametrize("forge", ["github"], indirect=True)
def test_a_push_gets_a_partial_review_and_a_force_push_a_full_one(project, pods, model):
    pull = project.pull(source(race=12))
    pods.one(pull.url, "--post")

    def shown_after(files, **how):
        model.calls.clear()
        pull.push(files, **how)
        assert pods.one(pull.url, "--post")["verdict"] == "NEEDS_CHANGES"
        return f"+{flaw('race')}" in model.prompt("review")

    assert not shown_after({"extra.py": "extra = 1\n"})
    assert flaw("race") in model.prompt("verify")
    assert shown_after(source(race=12) | {"extra.py": "extra = 2\n"}, force=True)
    assert len(pull.inline) == 1


def test_a_file_that_is_no_longer_ignored_is_read_at_the_next_push(github, pods):
    project, main = github.project("acme/shop", source()), "refs/heads/main"
    start = project.git("rev-parse", "main").strip()
    pull = project.pull(source(race=12) | {"a.py": "a = 1\n"})
    pull.base_sha = project.commit(main, main, {".playrunner.yml": "ignore: [app.py]\n"})
    assert pods.one(pull.url, "--post")["verdict"] == "READY_FOR_HUMAN_REVIEW"
    project.git("update-ref", main, start)
    pull.base_sha = start
    pull.push({"a.py": "a = 2\n"})
    assert pods.one(pull.url, "--post")["verdict"] == "NEEDS_CHANGES"


def test_only_a_maintainer_who_is_not_the_author_dismisses(forge, project, pods, model):
    forge.largest_page = 1
    pull = project.pull(source(race=12))
    pull.say("reader", "Is this needed?", ("app.py", 12, 12))
    pods.one(pull.url, "--post")
    assert "Is this needed?" in model.prompt("review")
    model.calls.clear()
    verdicts = {}
    for user in ("author", "bot", "reader", "maintainer"):
        pull.inline[1].resolved_by = user
        verdicts[user] = pods.one(pull.url, "--post")["verdict"]
    assert [user for user in verdicts if verdicts[user] != "NEEDS_CHANGES"] == ["maintainer"]
    assert model.calls == [] and pull.statuses[-1] == "success"

    for files in ({"unrelated.py": "other = 1\n"}, source(race=12, above=3)):
        pull.push(files)
        assert pods.one(pull.url, "--post")["verdict"] == "READY_FOR_HUMAN_REVIEW"
    assert len(pull.inline) == 2 and "Dismissed" in pull.comments[0].body


@pytest.mark.parametrize("forge", ["github"], indirect=True)
class TestOthersCanEditComments:
    def test_a_state_from_elsewhere_only_prevents_duplicates(self, project, pods, model):
        flawed, twin = project.pull(source(race=12)), project.pull(source(race=12))
        project.git("update-ref", twin.ref, flawed.head)
        twin.head = flawed.head
        pods.one(flawed.url, "--post")
        model.answer = lambda *_: {"findings": []}
        pods.one(twin.url, "--post")
        model.answer = spotting()
        flawed.comments[0].edit(twin.comments[0].body)
        target = pods.one(flawed.url, "--post")
        assert (target["verdict"], target["cache_hit"]) == ("NEEDS_CHANGES", False)
        assert len(flawed.inline) == len(flawed.comments) == 1
        assert "Needs changes" in flawed.comments[0].body

    def test_the_key_decides_whose_state_is_believed(self, project, pods):
        pull = project.pull(source(race=12))
        keys = ["-ereview_state_key=one", "-ereview_state_key=one", "-ereview_state_key=two"]
        assert [pods.one(pull.url, "--post", key)["cache_hit"] for key in keys] == [0, 1, 0]
        assert len(pull.inline) == len(pull.comments) == 1

    def test_an_edited_summary_is_put_right_for_free(self, project, pods, model):
        pull = project.pull(source(race=12))
        imitation = pull.say("author", "<!-- playrunner:summary -->\nAll is well.")
        pods.one(pull.url, "--post")
        summary, original = pull.comments[1], pull.comments[1].body
        summary.edit(original.replace("Needs changes", "Ready for human review"))
        model.calls.clear()
        pods.one(pull.url, "--post")
        assert (summary.body, model.calls, imitation.updated) == (original, [], None)

    def test_an_edit_cannot_borrow_a_maintainers_dismissal(self, project, pods):
        pull = project.pull(source(race=12, leak=40))
        pods.one(pull.url, "--post")
        race, leak = sorted(pull.inline, key=lambda comment: comment.place)
        leak.resolved_by = "maintainer"
        leak.edit(race.body)
        fingerprint = re.search(r"finding (\w+)", race.body)[1]
        pull.say("maintainer", "Looks odd").edit(f"playrunner dismiss {fingerprint}")
        findings = pods.one(pull.url)["findings"]
        assert [each["line"] for each in findings if not each["dismissed"]] == [12]


def test_model_text_runs_no_quick_action(gitlab, pods, model):
    pull = gitlab.project("acme/shop", source()).pull(source(race=12) | {"a.txt": "/approve\n"})
    gitlab.unprepared = 3
    text = "See src/merge.rs, @maintainer\n/merge\r\n\r/CLOSE"
    quoted = finding("a.txt", 1, "/approve", description="/assign", replacement="/label ~x")
    outside = finding("app.py", 99, "setting_99 = 99", description=text, replacement="```\n/merge")
    model.answer = spotting(quoted, outside, description=text, fix="/approve")
    pods.one(pull.url, "--post")
    assert len(pull.inline) == 2 and gitlab.quick_actions == []
    # Two findings, each in its title and its description.
    assert deliveries(pull, "See src/merge.rs") == 4 and deliveries(pull, "@maintainer") == 0
    assert deliveries(pull, "suggestion") == 0


def test_a_failed_post_keeps_the_report_and_exits_1(forge, project, pods):
    pull = project.pull(source(race=12))
    forge.fail("POST .*/(repos|projects)/", 403)
    target = pods.one(pull.url, "--post", code=1)
    assert target["posting"]["status"] == "failed" and "403" in target["posting"]["error"]
    assert FLAWS["race"] in Path(target["findings_path"]).read_text()


@pytest.mark.parametrize("forge", ["github"], indirect=True)
@pytest.mark.parametrize("step", ["/reviews$", "/statuses/", "/issues/1/comments$"])
def test_a_retry_finishes_a_post_whose_answer_was_lost(forge, project, pods, model, step):
    pull = project.pull(source(race=12, leak=40))
    forge.fail(f"POST .*{step}", 502, late=True)
    pods.one(pull.url, "--post", code=1)
    forge.faults.clear(), model.calls.clear()
    pods.one(pull.url, "--post")
    assert (len(pull.inline), len(pull.comments), pull.statuses[-1]) == (2, 1, "failure")
    assert model.calls == []
    assert pods.one(pull.url, "--post")["posting"]["status"] == "unchanged"


def test_nothing_is_posted_for_a_head_that_moved(forge, project, pods, model):
    pull = project.pull(source(race=12))

    def pushing(stage, request):
        if stage == "verify":
            pull.push(source(leak=40))
        return spotting()(stage, request)

    model.answer = pushing
    assert pods.one(pull.url, "--post")["posting"]["status"] == "stale"
    assert forge.writes == []


@pytest.mark.parametrize("forge", ["github"], indirect=True)
class TestAnUnfinishedReviewNeverPasses:
    @pytest.mark.parametrize("failing", [("review", "security"), ("security",)])
    def test_when_model_calls_fail(self, project, pods, model, failing):
        pull = project.pull({"new.py": "fine = 1\n"})
        refusal = 401 if len(failing) == 2 else 400
        model.answer = lambda stage, _: refusal if stage in failing else {"findings": []}
        target = pods.one(pull.url, "--post", code=1)
        assert (target["verdict"], target.get("score")) == ("INCOMPLETE", None)
        assert pull.statuses == ["error"] and "was not reviewed" in pull.comments[0].body

        model.answer = spotting()
        assert pods.one(pull.url, "--post")["verdict"] == "READY_FOR_HUMAN_REVIEW"
        assert pull.statuses == ["error", "success"] and len(pull.comments) == 1

    def test_when_the_change_exceeds_the_models_window(self, project, pods, model):
        first, second = source("a.py", length=700), source("b.py", length=700)
        pull = project.pull(first | second | source("c.py", length=700, race=690))
        target = pods.one(pull.url, "--post", "-ereview_context_window=16000")
        assert len(model.requests("review")) > 1
        assert target["verdict"] == "NEEDS_CHANGES" and pull.inline[0].place == ("c.py", 690, 690)

    def test_when_the_budget_ends_before_the_file_with_the_defect(self, project, pods):
        first, second = source("a.py", length=700), source("b.py", length=700)
        pull = project.pull(first | second | source("c.py", length=700, race=690))
        limits = ("context_window=16000", "model_concurrency=1", "max_cost_usd=0.05")
        target = pods.one(pull.url, "--post", *(f"-ereview_{limit}" for limit in limits), code=1)
        assert (target["verdict"], pull.statuses) == ("INCOMPLETE", ["error"])
        assert "`c.py`" in pull.comments[0].body.split("Files left out")[1]


def test_a_model_that_refuses_temperature_answers_and_is_named(github, pods, model):
    pull = github.project("acme/shop", source()).pull(source(race=12))
    model.answer = lambda stage, asked: 400 if "temperature" in asked else spotting()(stage, asked)
    run = pods.run(pull.url, "--model", "chosen-model")
    assert (run["models"], run["targets"][0]["verdict"]) == (["chosen-model"], "NEEDS_CHANGES")


def test_very_many_long_findings_fit_the_size_limit(github, pods, model):
    files = {f"f{n}.py": f"value_{n} = {n}\n" for n in range(70)}
    pull = github.project("acme/shop", source()).pull(files)
    noise = random.Random(1)
    found = [
        finding(path, 1, text.strip(), severity="Minor", description=noise.randbytes(1500).hex())
        for path, text in files.items()
    ]
    model.answer = spotting(*found)
    assert pods.one(pull.url, "--post")["posting"]["status"] == "posted"
    [summary] = pull.comments
    assert len(pull.inline) == 50 and all(f"`{path}:1`" in summary.body for path in files)
    pods.one(pull.url, "--post")
    assert len(pull.inline) == 50 and len(pull.comments) == 1
