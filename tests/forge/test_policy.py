"""An organisation's policy, and how a review is posted under it."""

import pytest

from support.forge_flaws import source, spotting
from support.stub_model import finding

RULE = 'rules: [{path: "*.py", instructions: "%s"}]\n'


def test_a_repository_refines_the_policy_except_where_it_is_locked(github, pods, model):
    policy = RULE % "The firm's rule" + "ignore: theirs.py\nlocked: [advisory, generated]\n"
    github.project("acme/policy", {".playrunner.yml": policy})
    own = RULE % "The team's rule" + "ignore: [ours.py]\ngenerated: app.py\nadvisory: true\n"
    project = github.project("acme/shop", source() | {".playrunner.yml": own})
    pull = project.pull(source(race=12) | {"ours.py": "a = 1\n", "theirs.py": "b = 1\n"})
    target = pods.one(pull.url, "--post", "-ereview_policy=acme/policy")
    assert "The firm's rule" in model.prompt("review") and "The team's rule" in model.prompt(
        "review"
    )
    assert target["coverage"]["reviewed"] == ["app.py"] and pull.statuses == ["failure"]
    assert sum("The policy locks" in note for note in target["notes"]) == 2


def test_a_pilot_passes_and_says_what_it_found_and_ends_for_free(project, pods, model, tmp_path):
    policy, pull = tmp_path / "policy.yml", project.pull(source(race=12))
    policy.write_text("\ufeffadvisory: true\r\n")
    options = (pull.url, "--post", "--fail-on-regressions", f"-ereview_policy={policy}")
    assert pods.one(*options)["verdict"] == "NEEDS_CHANGES" and pull.statuses == ["success"]
    assert project.statuses[-1]["description"] == "Advisory. Needs changes: 1 major"
    assert len(pull.inline) == 1 and pods.one(*options)["posting"]["status"] == "unchanged"

    model.calls.clear()
    project.commit("refs/heads/main", "main", {".playrunner.yml": "advisory: false\n"})
    pods.one(*options, code=2)
    assert pull.statuses[-1] != "success" and not model.calls


def test_a_change_cannot_make_itself_advisory(github, pods):
    project = github.project("acme/shop", source())
    pull = project.pull(source(race=12) | {".playrunner.yml": "advisory: true\n"})
    pods.one(pull.url, "--post")
    assert pull.statuses == ["failure"]


@pytest.mark.parametrize(("least", "threads"), [(None, 2), ("major", 1), ("Nit", 3)])
def test_small_things_stay_in_the_summary(github, pods, model, least, threads):
    settings = {".playrunner.yml": f"inline_from: {least}\n"} if least else {}
    small = [
        finding("app.py", line, f"setting_{line} = {line}", severity=severity, description=text)
        for line, severity, text in ((10, "Minor", "Slow lookup."), (14, "Nit", "Odd name."))
    ]
    model.answer = spotting(*small)
    pull = github.project("acme/shop", source() | settings).pull(source(race=12))
    pods.one(pull.url, "--post")
    assert len(pull.inline) == threads
    assert "Slow lookup." in pull.comments[0].body and "Odd name." in pull.comments[0].body


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("missing.yml", None, "No such file"),
        ("acme/missing", None, "404"),
        ("acme/shop", None, "has no .playrunner.yml"),
        ("policy.yml", "", "holds no settings"),
        ("policy.yml", "advisery: true", "unknown field `advisery`"),
        ("policy.yml", "locked: [ignor]", "unknown field `ignor`"),
        ("policy.yml", "inline_from: Big", "takes Critical"),
        ("policy.yml", "ignore: [", "line"),
    ],
)
def test_an_unusable_policy_stops_the_run(github, playrunner, model, name, text, cause):
    pull = github.project("acme/shop", source()).pull(source(race=12))
    if text is not None:
        (playrunner.home / name).write_text(text)
    done = playrunner(
        "review", pull.url, "--post", "--no-sandbox", f"-ereview_policy={name}", code=1
    )
    assert cause in " ".join(done.stderr.split()) and not model.calls and not github.writes
