"""What people read on a pull request, and what the model reads of it."""

import re
from pathlib import Path

from support.forge_flaws import source, spotting
from support.forge_stand_in.projects import Comment
from support.stub_model import verdict

DESCRIPTION = "Two workers race.\n\n- one reads\n- one writes @maintainer\n\n```py\ncount += 1\n```"


def test_the_comment_says_what_the_change_does_and_what_is_wrong(gitea, pods, model):
    repository = gitea.organisation().repository("shop", source())
    repository.api("POST", "/issues", {"title": "Count baskets", "body": "Exactly once."})
    pull = repository.pull(source(race=12) | {"a.wasm": b"\0asm\1"}, title="Count. Fixes #1.")
    lenses = spotting(title="The counter has no lock", description=DESCRIPTION)
    model.answer = lambda *asked: {**lenses(*asked), "summary": "It counts baskets, as #1 asks."}
    pods.one(pull.url, "--post", env=gitea.env, code=1)
    assert "Exactly once." in model.prompt("review")

    summary, thread = (
        gitea.render({"Text": comment["body"], "Mode": "comment", "Context": repository.url})
        for [comment] in (pull.comments(), pull.inline())
    )
    assert "It counts baskets" in summary and "score" not in summary
    gaps, findings = re.findall("<ul.*?</ul>", summary, re.S)[:2]
    assert "a.wasm" in gaps and "The counter has no lock" in findings
    assert thread.count("<li>") == 2 and "<pre" in thread and 'href="/maintainer' not in thread
    assert re.search("<details>.*Traced from the caller.*</details>", thread, re.S)


def test_remarks_and_reviews_reach_the_model_in_order(github, pods, model):
    pull = github.project("acme/shop", source()).pull(source(race=12))
    pull.say("reader", "First remark", ("app.py", 12, 12))
    pull.reviews = [Comment("maintainer", "Second remark")]
    pull.say("author", "Third remark")
    pods.one(pull.url)
    assert re.findall(r"(\w+) remark$", model.prompt("review"), re.M) == [
        "First",
        "Second",
        "Third",
    ]


def test_a_confidential_issue_is_not_read(gitlab, pods, model):
    project = gitlab.project("acme/shop", source())
    project.issues[7], project.confidential = ("A hole", "Not for strangers"), {7}
    pods.one(project.pull(source(race=12), body="Closes #7").url)
    assert gitlab.seen("/issues/7") and "Not for strangers" not in model.prompt("review")


def test_a_fixed_finding_keeps_its_severity_and_counts_in_the_sweep_s_report(github, pods, model):
    project = github.project("acme/shop", source())
    pull = project.pull(source(race=12, leak=40, zero=80))
    ids = [it["fingerprint"] for it in pods.one(pull.url, "--post")["findings"]]
    pull.say("maintainer", f"playrunner dismiss {ids[-1]}")
    pull.push(source(leak=40, zero=80))

    def answer(stage, request):
        said = spotting()(stage, request)
        gone = isinstance(said, dict) and said.get("evidence_status") == "refuted"
        return (
            verdict(said["evidence"], "refuted", worst_outcome_category="data-corruption")
            if gone
            else said
        )

    model.answer = answer
    pushed = pods.one(pull.url, "--post")
    assert [it["severity"] for it in pushed["fixed"]] == ["Major"]

    result = pods.run("--org", "acme", "--post")
    worth = result["targets"][0]["worth"]
    assert (worth["fixed"], worth["dismissed"], worth["open"]) == (1, 1, 1)
    assert worth["cost_usd"] > pushed["usage"]["cost_usd"] > 0 == result["cost_usd"]
    page = Path(result["html_report_path"]).read_text()
    assert page.count('width="33.33%"') == 3 and "for each one fixed" in page


def test_a_broken_configuration_names_the_commit(github, pods):
    project = github.project("acme/shop", source() | {".playrunner.yml": "ignore: ["})
    pull = project.pull(source(race=12))
    pods.one(pull.url, "--post", code=1)
    assert f"at `{pull.head[:7]}" in pull.comments[0].body


def test_a_number_is_a_pull_request_of_the_checkout_s_remote(project, pods, repo):
    pull = project.pull(source(race=12))
    assert "no remote" in pods.run("1", cwd=repo.path, code=1)["error"]
    repo.git("remote", "add", "origin", f"{project.url}.git")
    assert pods.one("1", cwd=repo.path)["url"] == pull.url
    repo.git("remote", "set-url", "origin", "git@127.0.0.1:author/fork.git")
    repo.git("remote", "add", "upstream", "ssh://git@127.0.0.1:2222/acme/shop.git")
    assert pods.one("#1", cwd=repo.path)["url"] == pull.url
