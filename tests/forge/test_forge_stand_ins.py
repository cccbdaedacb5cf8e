"""The forges' own clients work against the stand-ins, and meet the rules that they enforce."""

import json
import subprocess

import pytest

from support import tools
from support.binary import clean_environment
from support.forge_flaws import source

QUIET = {
    "DO_NOT_TRACK": "1",
    "GH_NO_UPDATE_NOTIFIER": "1",
    "GH_TELEMETRY": "false",
    "GLAB_CHECK_UPDATE": "false",
    "GLAB_SEND_TELEMETRY": "false",
}


@pytest.fixture
def client(tmp_path):
    def run(name, *args, env, body=None, refused=None):
        command = [tools.conda("forge-clients") / name, *map(str, args)]
        done = subprocess.run(
            command + ["--input", "-", "-H", "Content-Type: application/json"] * bool(body),
            input=json.dumps(body),
            env={**clean_environment(tmp_path), **QUIET, **env},
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
        assert refused in done.stderr if refused else done.returncode == 0, done.stderr
        return done.stdout

    return run


def test_gh(github, client):
    project = github.project("acme/shop", source())
    pull = project.pull(source(race=13, leak=60))
    project.pull(source(race=13)), project.pull(source(race=13))
    github.largest_page = 2

    def api(path, *args, **options):
        env = {"GH_HOST": f"127.0.0.1:{github.server_port}", "GH_ENTERPRISE_TOKEN": github.token}
        url = f"{github.url}/api/v3/repos/acme/shop/{path}"
        return client("gh", "api", url, *args, env=env, **options)

    def review(refused=None, **place):
        comments = [{"path": "app.py", "body": "Hm", "side": "RIGHT", "line": 12}]
        comments.append({**comments[0], **place})
        body = {"event": "COMMENT", "body": "Two", "commit_id": pull.head, "comments": comments}
        api("pulls/1/reviews", body=body, refused=refused)

    assert api("pulls", "--paginate", "--jq", ".[].number").split() == ["3", "2", "1"]
    review("422", line=108)
    review("422", line=60, start_line=13, start_side="RIGHT")
    assert pull.inline == []
    review(line=16, start_line=10, start_side="RIGHT")
    assert api("pulls/1/comments", "--jq", ".[].line").split() == ["12", "16"]
    api("issues/1/comments", body={"body": "x" * 65_537}, refused="422")
    api("pulls/1", "-H", "Accept: application/vnd.github.diff", refused="406")
    github.allowance, github.spent, github.reset = 1, 1, 2**32
    api("pulls/1", refused="rate limit")


def test_glab(gitlab, client):
    project = gitlab.project("a/b/c", source())
    pull = project.pull(source(race=13, above=1))
    project.pull(source(race=13)), project.pull(source(race=13))
    gitlab.largest_page = 2
    host = f"127.0.0.1:{gitlab.server_port}"
    env = {"GITLAB_HOST": host, "GITLAB_TOKEN": gitlab.token, "API_PROTOCOL": "http"}

    def glab(*args, **options):
        return client("glab", *args, env=env, **options)

    def comment(refused=None, **lines):
        position = {"position_type": "text", "old_path": "app.py", "new_path": "app.py", **lines}
        body = {"body": "Hm", "position": {**position, **viewed["diff_refs"]}}
        path = "projects/a%2Fb%2Fc/merge_requests/1/discussions"
        glab("api", "-X", "POST", path, body=body, refused=refused)

    viewed = json.loads(glab("mr", "view", 1, "-R", project.url, "-F", "json"))
    assert (viewed["sha"], viewed["author"]["username"]) == (pull.head, "author")
    listed = glab("api", "--paginate", "groups/a/merge_requests?state=opened")
    assert listed.count('"iid"') == 3
    comment("400", new_line=108, old_line=107)
    comment("400", new_line=13)
    comment(new_line=13, old_line=12)
    comment(new_line=14)
    assert [each.place[2] for each in pull.inline] == [13, 14]
    glab("api", "projects/a%2Fb%2Fc/merge_requests/1/notes", "-f", "body=Done\n/merge")
    assert gitlab.quick_actions == ["merge"]


@pytest.mark.exhaustive
def test_what_we_send_fits_githubs_own_schema(github, pods):
    pull = github.project("acme/shop", source()).pull(source(race=12, leak=40))
    pods.one(pull.url, "--post")
    pull.push(source(race=12, zero=80))
    pods.one(pull.url, "--post")
    models = {
        "POST .*/reviews$": "PullsPullNumberReviewsPostBody",
        "POST .*/pulls/1/comments$": "PullsPullNumberCommentsPostBody",
        "POST .*/issues/1/comments$": "IssuesIssueNumberCommentsPostBody",
        "POST .*/statuses/": "StatusesShaPostBody",
        "PATCH .*/pulls/comments/": "PullsCommentsCommentIdPatchBody",
        "PATCH .*/issues/comments/": "IssuesCommentsCommentIdPatchBody",
    }
    sent = {model: github.seen(pattern)[0].json for pattern, model in models.items()}
    # What the generated models read back has lost any field that they do not know.
    script = """
import json, sys
from githubkit_schemas.v2022_11_28 import models
read = lambda name, body: getattr(models, f"ReposOwnerRepo{name}").model_validate(body)
sent = json.load(sys.stdin).items()
print(json.dumps({name: read(name, body).model_dump(exclude_unset=True) for name, body in sent}))
"""
    python = tools.venv("githubkit") / "python"
    known = subprocess.check_output([python, "-c", script], input=json.dumps(sent), text=True)
    assert json.loads(known) == sent
