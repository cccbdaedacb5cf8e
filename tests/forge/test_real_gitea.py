"""Sweeps and posts against a real Gitea, with private repositories."""

import re

from support.forge_flaws import FLAWS, source, spotting


def everything(pull):
    return {"comments": pull.comments(), "inline": pull.inline(), "statuses": pull.statuses()}


def test_a_sweep_posts_once_and_a_push_updates_only_what_it_fixes(gitea, pods, model):
    org = gitea.organisation()
    shop = org.repository("shop", source() | source("lib.py"))
    flawed = shop.pull(source(race=12) | source("lib.py", leak=40))
    clean = shop.pull({"notes.py": "fine = True\n"})
    other = org.repository("till", source()).pull(source(zero=5))
    pulls = [flawed, clean, other]

    def sweep():
        targets = pods.run("--org", org.url, "--post", env=gitea.env)["targets"]
        return {t["url"]: (t["verdict"], t["posting"]["status"]) for t in targets}

    assert sweep() == {
        flawed.url: ("NEEDS_CHANGES", "posted"),
        clean.url: ("READY_FOR_HUMAN_REVIEW", "posted"),
        other.url: ("NEEDS_CHANGES", "posted"),
    }
    before = [everything(pull) for pull in pulls]
    assert [len(each["comments"]) for each in before] == [1, 1, 1]
    assert [[s["status"] for s in each["statuses"]] for each in before] == [
        ["failure"],
        ["success"],
        ["failure"],
    ]
    places = sorted((c["path"], c["position"]) for c in before[0]["inline"])
    assert places == [("app.py", 12), ("lib.py", 40)]

    model.calls.clear()
    assert {posting for _, posting in sweep().values()} == {"unchanged"}
    assert model.calls == []
    assert [everything(pull) for pull in pulls] == before

    flawed.push(source("lib.py") | {"more.py": "also = True\n"})
    assert sweep()[flawed.url] == ("NEEDS_CHANGES", "posted")
    assert [everything(pull) for pull in pulls[1:]] == before[1:]
    assert "more.py" in model.prompt("review") and "  12 +race" not in model.prompt("review")
    old, new = ({c["path"]: c for c in inline} for inline in (before[0]["inline"], flawed.inline()))
    assert len(flawed.inline()) == 2 and new["app.py"]["body"] == old["app.py"]["body"]
    assert new["lib.py"]["id"] == old["lib.py"]["id"] and "**Fixed**" in new["lib.py"]["body"]
    [summary] = flawed.comments()
    assert summary["id"] == before[0]["comments"][0]["id"]
    assert "1 major" in summary["body"] and FLAWS["leak"] in summary["body"].split("Fixed (1)")[1]


def test_comments_that_a_broken_request_left_pending_are_not_doubled(gitea, pods):
    shop = gitea.organisation().repository("shop", source())
    twin, pull = (shop.pull(source(race=12)) for _ in range(2))
    pods.one(twin.url, "--post", env=gitea.env)
    left = {"path": "app.py", "new_position": 12, "body": twin.inline()[0]["body"]}
    review = {"event": "PENDING", "body": "Half done", "comments": [left]}
    pull.api("POST", f"/pulls/{pull.number}/reviews", review, user="bot")
    pods.one(pull.url, "--post", env=gitea.env)
    assert len(pull.inline()) == 1 and "[comment](" in pull.comments()[0]["body"]


def test_an_owner_of_the_organisation_may_dismiss(gitea, pods):
    organisation = gitea.organisation()
    pull = organisation.repository("shop", source()).pull(source(race=12))
    [blocker] = pods.one(pull.url, "--post", env=gitea.env)["findings"]
    teams = gitea.api("GET", f"/orgs/{organisation.name}/teams")
    [owners] = [team["id"] for team in teams if team["name"] == "Owners"]
    gitea.api("PUT", f"/teams/{owners}/members/reader")
    pull.say("reader", f"playrunner dismiss {blocker['fingerprint']}")
    assert pods.one(pull.url, "--post", env=gitea.env)["verdict"] == "READY_FOR_HUMAN_REVIEW"


def test_hostile_text_is_inert_and_only_a_maintainer_dismisses(gitea, pods, model):
    pull = gitea.organisation().repository("shop", source()).pull(source(race=12))
    hostile = "Ask @maintainer on #1 ![x](http://127.0.0.1:9/x) <img src=y> [a](/b) `c` **d**"
    model.answer = spotting(description=hostile, fix="```\n@maintainer", replacement="```\n<img>")
    target = pods.one(pull.url, "--post", env=gitea.env)

    [comment] = pull.inline()
    fields = {"Text": comment["body"], "Mode": "comment", "Context": pull.repository.url}
    html = gitea.render(fields)
    assert "<code>c</code>" in html and "**d**" in html
    assert not re.search("<(a|img) ", html)
    assert "<a " in gitea.render({**fields, "Text": "Ask @maintainer"})

    command = f"playrunner dismiss {target['findings'][0]['fingerprint']}"
    for user in ("author", "reader", "bot"):
        pull.say(user, command)
    assert pods.one(pull.url, "--post", env=gitea.env)["verdict"] == "NEEDS_CHANGES"
    pull.say("maintainer", command)
    assert pods.one(pull.url, "--post", env=gitea.env)["verdict"] == "READY_FOR_HUMAN_REVIEW"
    assert sorted(status["status"] for status in pull.statuses()) == ["failure", "success"]

    pull.api("POST", f"/statuses/{pull.head}", {"context": "unit", "state": "failure"})
    skipped = pods.one(pull.url, "--force", env=gitea.env)
    assert [check["name"] for check in skipped["failing_checks"]] == ["unit"]
