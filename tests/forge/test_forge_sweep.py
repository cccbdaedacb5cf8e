"""Whole organisations: paging, filters, shards, limits, and failing alone."""

import threading
import time

import pytest

from support.binary import wait_until
from support.forge_flaws import source, spotting

RULES = ("--provider", "rules")
# The repositories r0 to r5 in shards 1/3, 2/3 and 3/3. Every release must agree on this.
SHARDS = [["2", "4"], [], ["0", "1", "3", "5"]]


def organisation(forge, repositories, pulls):
    first = forge.project("acme/r0", source())
    for number in range(pulls):
        first.pull(source(race=10 + number))
    projects = [first, *(forge.copy(first, f"acme/r{n}") for n in range(1, repositories))]
    return [pull for project in projects for pull in project.pulls.values()]


def labels(pulls):
    return sorted(f"{pull.project.path}#{pull.number}" for pull in pulls)


def test_every_page_is_read_and_each_repository_fetched_once(forge, pods):
    pulls = organisation(forge, 3, 3)
    forge.largest_page = 2
    forge.copy(pulls[0].project, "acme/archived").archived = True
    forge.copy(pulls[0].project, "other/r0")
    pulls.pop().state = "closed"
    named = pulls[0].url
    assert pods.labels("--org", f"{forge.url}/acme", named, *RULES) == labels(pulls)
    assert len(forge.seen("/info/refs")) == 3


def test_a_users_private_repositories_are_swept_too(github, pods):
    [pull] = organisation(github, 1, 1)
    github.copy(pull.project, "author/open").private = False
    github.copy(pull.project, "author/shut")
    assert pods.labels("--org", "author", *RULES) == ["author/open#1", "author/shut#1"]


def test_an_unreadable_entry_of_a_listing_fails_alone(github, pods):
    organisation(github, 1, 2)
    github.pull = lambda pull, whole=github.pull: whole(pull) if pull.number == 1 else None
    assert pods.labels("--org", "acme", *RULES, code=1) == ["acme/r0#*", "acme/r0#1"]


def test_filters(gitlab, pods):
    shop = gitlab.project("acme/web/shop", source())
    shop.pull(source(race=12), labels=["Ready"])
    shop.pull(source(race=12), labels=["ready"], draft=True)
    shop.pull(source(race=12), labels=["ready", "hold"])
    shop.pull(source(race=12), labels=["ready"], updated="2020-01-01T00:00:00Z")
    shop.pull(source(race=12))
    for path in ("acme/web/shop-old", "acme/till"):
        gitlab.copy(shop, path)
    filters = {
        "repos": "acme/web/*",
        "exclude_repos": "*-old",
        "drafts": "false",
        "labels": "ready,urgent",
        "exclude_labels": "hold",
        "max_age_days": 30,
    }
    options = [f"-ereview_{name}={value}" for name, value in filters.items()]
    assert pods.labels("--org", "gitlab:acme", *options, *RULES) == ["acme/web/shop#1"]
    assert pods.labels("--org", "gitlab:acme", "-ereview_labels=none", *RULES) == []


def test_shards_split_by_repository_whether_counted_from_0_or_1(github, pods):
    pulls = organisation(github, 6, 2)
    shards = [pods.labels("--org", "acme", "--shard", f"{i}/3", *RULES) for i in range(4)]
    assert sorted(sum(shards[1:], [])) == labels(pulls) and shards[0] == shards[3]
    assert [sorted({label[6] for label in shard}) for shard in shards[1:]] == SHARDS
    both = pods.labels("--org", "acme", '-e{"review_shard": ["1/3", "2/3"]}', *RULES)
    assert both == sorted(shards[1] + shards[2])


def test_each_bad_pull_request_fails_alone(github, pods):
    unrelated = organisation(github, 2, 4)[3]
    lone = github.project("acme/lone", source())
    lone.pull(source(race=12)), lone.pull(source(race=13))
    lone.git("update-ref", "-d", lone.pulls[2].ref)
    github.fail(r"/r0/pulls/2$", 404), github.fail(r"/r0/issues/3/comments", 403)
    github.fail(r"/r1/pulls$", 403)
    unrelated.head = unrelated.project.commit("refs/heads/orphan", None, {"a.py": "a = 1\n"})
    unrelated.project.git("update-ref", unrelated.ref, unrelated.head)

    run = pods.run("--org", "acme", "--org", "absent", "acme/lone#9", "--post", code=1)
    outcome = {
        t["target"]: t["posting"]["status"] if t.get("posting") else t["verdict"]
        for t in run["targets"]
    }
    assert outcome == {
        "acme/r0#1": "posted",
        "acme/r0#2": "failed",
        "acme/r0#3": "failed",
        "acme/r0#4": "INCOMPLETE",
        "acme/r1#*": "INCOMPLETE",
        "acme/lone#1": "posted",
        "acme/lone#2": "INCOMPLETE",
        "acme/lone#9": "INCOMPLETE",
        "absent": "INCOMPLETE",
    }


def test_a_huge_pull_request_fails_alone_and_costs_nothing(github, pods, model):
    project = organisation(github, 1, 1)[0].project
    project.pull({f"vendor/f{number}.py": "huge = 1\n" for number in range(31)})
    project.pull({"table.py": "huge = 1\n" * 200_001})
    small, wide, long = pods.run("--org", "acme", "-ereview_max_changed_files=30", code=1)[
        "targets"
    ]
    assert small["verdict"] == "NEEDS_CHANGES" and "huge" not in model.prompt("review")
    assert wide["gaps"] == ["it changes 31 files, and `review_max_changed_files` is 30"]
    assert long["gaps"] == ["it changes 200001 lines, and `review_max_changed_lines` is 200000"]


def test_a_sweep_without_a_token_says_what_it_cannot_see(github, playrunner):
    organisation(github, 1, 1)
    done = playrunner("review", "--org", "acme", env={"GITHUB_TOKEN": ""})
    assert "only its public repositories" in done.stderr


def test_a_fetch_that_takes_too_long_is_given_up(github, pods):
    [pull] = organisation(github, 1, 1)
    serve, released = github.serve_git, threading.Event()
    github.serve_git = lambda *args: released.wait() and serve(*args)
    try:
        target = pods.one(pull.url, "-ereview_fetch_timeout=1", code=1)
    finally:
        released.set()
    assert "took longer than the limit of 1 s" in target["report"]


def test_a_rate_limit_pauses_every_request(forge, pods):
    pulls = organisation(forge, 3, 2)
    forge.allowance = 4
    options = ("--org", f"{forge.url}/acme", "-ereview_forge_concurrency=2", *RULES)
    started = time.monotonic()
    assert pods.labels(*options) == labels(pulls)
    refused = [request for request in forge.requests if request.status in (403, 429)]
    windows = (time.monotonic() - started) // 2 + 2
    assert refused, "the limit was never reached"
    assert len(refused) <= 2 * windows


def test_a_secondary_limit_and_a_brief_outage_are_waited_out(github, pods):
    [pull] = organisation(github, 1, 1)
    github.fail("POST .*/comments", 403, times=1, headers={"Retry-After": 1})
    github.fail("GET .*/pulls$", 503, times=1)
    done = pods.new()("review", "--no-sandbox", "--org", "acme", "--post")
    assert "is limiting requests, so they wait 1 s" in done.stderr
    assert len(pull.inline) == len(pull.comments) == 1


def test_concurrency_is_bounded_for_the_model_and_the_forge(github, pods, model):
    organisation(github, 3, 2)
    peaks = {}

    def counted(name, work):
        running = []

        def wrapped(*args):
            running.append(1)
            peaks[name] = max(peaks.get(name, 0), len(running))
            time.sleep(0.02)
            running.pop()
            return work(*args)

        return wrapped

    model.answer = counted("model", spotting())
    respond, api = github.respond, counted("forge", github.respond)
    github.respond = lambda request: (api if "/api/" in request.path else respond)(request)
    pods.run("--org", "acme", "-ereview_model_concurrency=3", "-ereview_forge_concurrency=2")
    assert peaks["model"] <= 3 and peaks["forge"] <= 2


def test_one_budget_covers_the_sweep_and_the_next_run_goes_on(github, pods):
    pulls = organisation(github, 1, 6)
    options = ("--org", "acme", "--post", "-ereview_model_concurrency=1")
    cost = pods.run(pulls[0].url)["cost_usd"]
    run = pods.run(*options, f"-ereview_max_cost_usd={3 * cost}", code=1)
    unstarted = [t for t in run["targets"] if "not started" in t["report"]]
    assert unstarted and run["cost_usd"] <= 4 * cost
    assert sum(not pull.comments for pull in pulls) == len(unstarted)
    pods.run(*options)
    assert [(len(pull.comments), len(pull.inline)) for pull in pulls] == [(1, 1)] * 6


@pytest.mark.parametrize("posting", [True, False], ids=["by its comments", "by its own disk"])
def test_a_killed_sweep_resumes(github, pods, model, posting):
    pulls = organisation(github, 1, 4)
    released = threading.Event()

    def stuck_on_the_last(stage, request):
        if "  13 +race" in str(request):
            released.wait()
        return spotting()(stage, request)

    model.answer = stuck_on_the_last
    pod, arguments = pods.new(), ("--no-sandbox", "--org", "acme", *["--post"] * posting)
    with pod.start("review", *arguments) as killed:
        stored = lambda: len(list(pod.home.glob("reviews/**/summary.json")))  # noqa: E731
        wait_until(lambda: sum(len(p.comments) for p in pulls) == 3 if posting else stored() == 3)
        killed.kill()
    released.set()
    model.calls.clear()
    targets = (pods.new() if posting else pod).review(*arguments)["targets"]
    assert [target["verdict"] for target in targets] == ["NEEDS_CHANGES"] * 4
    assert model.calls and all("  13 +race" in body for _, body in model.calls)
    assert [len(pull.all_comments) for pull in pulls] == [2 * posting] * 4
