"""Names, credentials, the fetch and the CI preflight."""

import base64
import json
import os
import shutil
import ssl
import subprocess

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from support import tools
from support.forge_flaws import source, spotting
from support.forge_stand_in import GitHub, GitLab
from support.forge_stand_in.github import APP_ID


def program(directory, name, script):
    """Puts a shell script first on a PATH, which it returns."""
    directory.mkdir(exist_ok=True)
    (directory / name).write_text(f"#!/bin/sh\n{script}\n")
    (directory / name).chmod(0o755)
    return f"{directory}:/usr/local/bin:/usr/bin:/bin"


def test_short_names_go_to_the_configured_hosts(github, gitlab, pods):
    github.project("acme/shop", source()).pull(source(race=12))
    gitlab.project("a/b/c", source()).pull(source(race=12))
    listed = "\ufeffacme/shop#1\r\n\r\n# a note\r\n a/b/c!1 \r\nacme/shop/pull/1\r\ngitlab:a/b/c/1"
    assert pods.labels("-e", f"review_targets_raw={listed}") == ["acme/shop#1", "a/b/c#1"]
    assert gitlab.seen("/projects/a%2Fb%2Fc/merge_requests/1$")


def test_a_gitlab_under_a_path_prefix(tmp_path, pods):
    with GitLab(tmp_path / "gitlab", prefix="/a") as gitlab:
        pull = gitlab.project("b/c", source()).pull(source(race=12))
        assert pull.url.endswith("/a/b/c/-/merge_requests/1")
        assert pods.one(pull.url, "--post", env=gitlab.env)["target"] == "b/c#1"
        assert gitlab.seen("^GET /a/api/v4/projects/b%2Fc/") and len(pull.inline) == 1


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["acme/shop"], "`acme/shop` is not a pull request"),
        (["9fceb02"], "use --sha"),
        (["main..HEAD"], "use --sha"),
        (["origin/main"], "use --base BRANCH"),
        (["."], "use --repo PATH"),
        (["acme/shop@main"], "use --branch"),
        (["https://gitlab.com/acme"], "use --org"),
        (["https://github.com/acme/shop/issues/7"], "fix --issue"),
        (["gitea:acme/shop/1"], "set GITEA_HOST"),
        (["--org", "acme/shop"], "is not an organisation"),
        (["--org", "acme", "--shard", "5/4"], "a shard is written I/N"),
        (["--org", "acme", "-ereview_repos=a["], "review_repos"),
        (["acme/shop#1", "-ereview_clone_protocol=ftp"], "takes https or ssh"),
    ],
)
def test_bad_input_is_refused_before_any_request(github, playrunner, arguments, complaint):
    assert complaint in playrunner("review", *arguments, code=1).stderr
    assert github.requests == []


def test_a_token_never_goes_to_a_host_that_a_target_merely_names(gitlab, tmp_path, pods):
    with GitLab(tmp_path / "other") as other:
        public, private = (other.project(path, source()) for path in ("a/open", "a/shut"))
        public.private = False
        urls = [project.pull(source(race=12)).url for project in (public, private)]
        env = {"CF_ACCESS_CLIENT_ID": "id", "CF_ACCESS_CLIENT_SECRET": "proxy-secret"}
        opened, shut = pods.run(*urls, "--post", env=env, code=1)["targets"]
        assert opened["verdict"] == "NEEDS_CHANGES" and "no token" in opened["posting"]["error"]
        assert shut["verdict"] == "INCOMPLETE" and "GITLAB_HOST" in shut["gaps"][0]
        sent = {name.lower() for request in other.requests for name in request.headers}
        assert not sent & {"authorization", "private-token", "cf-access-client-secret"}


@pytest.mark.parametrize("redirected", [r"/api/v3/repos/", r"\.git/"])
def test_a_token_does_not_follow_a_redirect(github, tmp_path, pods, redirected):
    pull = github.project("acme/shop", source()).pull(source(race=12))
    with GitHub(tmp_path / "other") as other:
        location = f"{other.url}/acme/shop.git/info/refs?service=git-upload-pack"
        github.fail(redirected, 302, headers={"Location": location})
        assert "302" in pods.one(pull.url, code=1)["report"]
        assert other.requests == []


def test_the_token_is_in_no_argument_file_or_output(forge, project, pods, model, tmp_path):
    pull = project.pull(source(race=12), title=f"Use {forge.token}", body=forge.token)
    log = tmp_path / "arguments"
    path = program(tmp_path / "bin", "git", f'echo "$@" >>{log}; exec {shutil.which("git")} "$@"')
    run = pods.run(pull.url, "--post", env={"PATH": path})
    assert "fetch" in log.read_text() and forge.seen("git-upload-pack")[0].user == "bot"
    files = [log, *(file for file in pods.last.home.rglob("*") if file.is_file())]
    written = [json.dumps(run), str(model.calls), *(f.read_text(errors="replace") for f in files)]
    pair = base64.b64encode(f"{forge.git_user(forge.token)}:{forge.token}".encode()).decode()
    assert not [text for text in written if forge.token in text or pair in text]


def test_an_apps_expired_token_is_renewed(github, pods, model):
    key = rsa.generate_private_key(65537, 2048)
    github.app_key = key.public_key()
    form = serialization.PrivateFormat.TraditionalOpenSSL
    pem = key.private_bytes(serialization.Encoding.PEM, form, serialization.NoEncryption())
    env = {"GITHUB_TOKEN": "", "GITHUB_APP_ID": APP_ID, "GITHUB_APP_PRIVATE_KEY": pem.decode()}
    pull = github.project("acme/shop", source()).pull(source(race=12))

    def slow(stage, request):
        github.tokens.clear()
        return spotting()(stage, request)

    def expiring_once(*args):
        github.serve_git = serve
        github.tokens.clear()
        return serve(*args)

    model.answer, serve, github.serve_git = slow, github.serve_git, expiring_once
    assert pods.one("--org", "acme", "--post", env=env)["posting"]["status"] == "posted"
    assert len(github.seen("/access_tokens")) == 3 and pull.inline[0].user == "reviewer[bot]"
    env["GITHUB_APP_PRIVATE_KEY"] = pem.decode().replace("\n", "\\n")
    model.calls.clear()
    assert pods.one(pull.url, env=env)["verdict"] == "NEEDS_CHANGES"
    env["GITHUB_APP_PRIVATE_KEY"] = "not a key"
    assert "not an RSA private key" in pods.new()("review", pull.url, env=env, code=1).stderr


def test_a_token_that_cannot_be_renewed_says_so(forge, project, pods):
    url = project.pull(source(race=12)).url
    forge.tokens.clear()
    assert "wrong or has expired" in pods.one(url, code=1)["report"]
    assert len(forge.requests) == 1


def test_without_a_token_the_login_of_gh_is_used(github, pods, tmp_path):
    pull = github.project("acme/shop", source()).pull(source(race=12))
    asked = f"auth token --hostname 127.0.0.1:{github.server_port}"
    path = program(tmp_path / "bin", "gh", f'[ "$*" = "{asked}" ] && echo {github.token}')
    assert pods.one(pull.url, env={"GITHUB_TOKEN": "", "PATH": path})["verdict"] == "NEEDS_CHANGES"


@pytest.mark.parametrize("variable", ["REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"])
def test_a_private_authority_serves_the_api_and_git(tmp_path, pods, variable):
    def openssl(name, *options):
        files = ["-keyout", f"{name}.key", "-out", f"{name}.pem", "-subj", f"/CN={name}"]
        command = [tools.apt("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", *files]
        subprocess.run([*command, *options], cwd=tmp_path, check=True, capture_output=True)

    openssl("ca")
    extensions = ["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE"]
    openssl("host", "-CA", "ca.pem", "-CAkey", "ca.key", *extensions)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "host.pem", tmp_path / "host.key")
    with GitHub(tmp_path / "github", tls=tls) as github:
        pull = github.project("acme/shop", source()).pull(source(race=12))
        env = {"GH_HOST": github.url.removeprefix("https://"), "GH_TOKEN": github.token}
        env[variable] = tmp_path / "ca.pem"
        assert pods.one(pull.url, env=env)["verdict"] == "NEEDS_CHANGES"


@pytest.mark.parametrize("event", ["pull_request", "pull_request_target"])
def test_a_github_workflow_finds_its_pull_request(github, pods, tmp_path, event):
    pull = github.project("acme/shop", source()).pull(source(race=12))
    pull.check("unit", "failure")
    (tmp_path / "event.json").write_text('{"pull_request": {"number": 1}}')

    def job(token):
        github.tokens[token] = "github-actions[bot]"
        env = {
            "CI": "true",
            "GITHUB_ACTIONS": "true",
            "GITHUB_API_URL": f"{github.url}/api/v3",
            "GITHUB_REPOSITORY": "acme/shop",
            "GITHUB_REF": "refs/pull/1/merge" if event == "pull_request" else "refs/heads/main",
            "GITHUB_EVENT_PATH": tmp_path / "event.json",
            "GITHUB_TOKEN": token,
            "OPENAI_API_KEY": "a-model-key-that-is-the-same-in-every-job",
        }
        return pods.one("--post", env=env, code=2)["posting"]["status"]

    assert [job("ghs_first"), job("ghs_second")] == ["posted", "unchanged"]


def test_a_gitlab_pipeline_finds_its_merge_request_with_a_job_token(gitlab, pods):
    gitlab.project("a/b/c", source()).pull(source(race=12))
    env = {
        "GITLAB_HOST": "",
        "GITLAB_TOKEN": "",
        "GITLAB_CI": "true",
        "CI_SERVER_URL": gitlab.url,
        "CI_JOB_TOKEN": gitlab.job_token,
        "CI_PROJECT_PATH": "author/fork",
        "CI_MERGE_REQUEST_PROJECT_PATH": "a/b/c",
        "CI_MERGE_REQUEST_IID": "1",
    }
    assert pods.one(env=env, code=2)["target"] == "a/b/c#1"


def test_failed_ci_skips_but_our_own_status_does_not(forge, project, pods, model):
    failed = "failure" if "GITHUB_TOKEN" in forge.env else "failed"
    pull = project.pull(source(race=12))
    pull.check("playrunner", failed), pull.check("lint", "pending")
    assert pods.one(pull.url)["verdict"] == "NEEDS_CHANGES"

    forge.largest_page = 1
    pull.check("unit", failed), pull.check("slow", failed, run=True)
    forge.requests.clear(), model.calls.clear()
    target = pods.one(pull.url, "--post")
    assert (target["verdict"], target["ci_preflight_failed"]) == ("SKIPPED", True)
    assert [check["name"] for check in target["failing_checks"]] == ["unit", "slow"]
    assert (model.calls, forge.writes) == ([], [])
    assert '"executionSuccessful": false' in pods.new()("review", pull.url, "--format=sarif").stdout
    assert pods.one(pull.url, "-ereview_require_ci_passing=no")["verdict"] == "NEEDS_CHANGES"


@pytest.mark.parametrize(("count", "lines"), [(301, 1), (1, 20_001)])
def test_a_large_change_is_diffed_locally_from_the_merge_base(github, pods, count, lines):
    project = github.project("acme/shop", source())
    files = {f"part/f{number}.py": f"value = {number}\n" * lines for number in range(count)}
    pull = project.pull(files)
    project.commit("refs/heads/main", "refs/heads/main", {"later.py": "later = 1\n"})
    assert sorted(pods.one(pull.url)["coverage"]["reviewed"]) == sorted(files)
    assert {request.status for request in github.requests} == {200}


def test_a_merged_pull_request_still_shows_its_change(project, pods):
    pull = project.pull(source(race=12), state="closed")
    project.git("update-ref", "refs/heads/main", pull.head)
    assert pods.one(pull.url)["verdict"] == "NEEDS_CHANGES"
    project.git("update-ref", "-d", pull.ref)
    assert pods.one(pull.url)["verdict"] == "NEEDS_CHANGES"


def test_the_fetched_head_must_be_the_one_that_the_forge_reports(github, pods):
    pull = github.project("acme/shop", source()).pull({"new.py": "fine = 1\n"})
    serve = github.serve_git

    def pushed_meanwhile(*args):
        github.serve_git = serve
        pull.push(source(race=12))
        return serve(*args)

    github.serve_git = pushed_meanwhile
    target = pods.one(pull.url, "--post")
    assert (target["commit"], pull.statuses) == (pull.head[:7], ["failure"])


def test_a_remote_branch_is_audited_whole(forge, project, pods):
    project.commit("refs/heads/fix/x", "main", source("lib.py", leak=40))
    section = "tree" if "GITHUB_TOKEN" in forge.env else "-/tree"
    target = pods.one("--branch", f"{project.url}/{section}/fix/x")
    assert (target["target"], target["verdict"]) == ("acme/shop#fix/x", "NEEDS_CHANGES")
    assert target["coverage"]["reviewed"] == ["app.py", "lib.py"]
    missing = pods.one("--branch", f"{project.url}/{section}/absent", code=1)
    assert "refs/heads/absent" in missing["report"]


def test_the_clone_url_can_be_overridden(github, pods):
    pull = github.project("acme/shop", source()).pull(source(race=12))
    target = pods.one(pull.url, f"-ereview_clone_url_override={pull.project.git_dir}")
    assert target["verdict"] == "NEEDS_CHANGES" and not github.seen(r"\.git/")


class TestTheCloneCache:
    def clones(self, playrunner):
        return list(playrunner.home.glob(".cache/playrunner/clones-v1/*/repo.git"))

    def test_is_shared_by_concurrent_runs_and_survives_a_killed_fetch(self, github, playrunner):
        project = github.project("acme/shop", source())
        pulls = [project.pull({"new.py": f"value = {number}\n"}) for number in range(3)]
        runs = [playrunner.start("review", "--no-sandbox", pull.url) for pull in pulls]
        assert [(run.communicate(), run.returncode)[1] for run in runs] == [0, 0, 0]
        [clone] = self.clones(playrunner)
        assert clone.parent.stat().st_mode & 0o077 == 0
        for ref in list((clone / "refs/fetched").iterdir()):
            ref.with_suffix(".lock").touch()
        pulls[0].push({"new.py": "value = 9\n"})
        playrunner("review", "--no-sandbox", pulls[0].url)

    def test_drops_the_oldest_clone_to_stay_within_its_size(self, github, playrunner):
        kept = []
        for name in ("a/old", "a/new"):
            project = github.project(name, {"bulk.txt": os.urandom(600_000).hex()})
            url = project.pull({"new.py": "value = 1\n"}).url
            playrunner("review", "--no-sandbox", url, "-ereview_clone_cache_mb=1")
            kept.append(self.clones(playrunner))
        assert list(map(len, kept)) == [1, 1] and kept[0] != kept[1]
