"""The examples for CI systems and hooks: each is linted, and its commands are run."""

import json
import re
import shutil
import subprocess

import pytest
import yaml

from support import tools
from support.binary import BINARY
from support.forge_events import payload, talking
from support.forge_flaws import source
from support.forge_stand_in import GitHub, GitLab
from support.jobs_controller import DEFECT, commit_a_defect
from support.repos import IDENTITY, Repo

EXAMPLES = tools.ROOT / "ee/examples"
CONFLICT = "a = 1\n" + "<" * 7 + " HEAD\nb = 2\n" + "=" * 7 + "\nb = 3\n" + ">" * 7 + " topic\n"


def hook_tools():
    return tools.venv("hooks")


@pytest.fixture
def shell(playrunner):
    """Runs a script with the binary on PATH."""
    playrunner.env.update(IDENTITY, PATH=f"{BINARY.parent}:{playrunner.env['PATH']}")
    return lambda script, **options: playrunner("-ec", script, program="bash", **options)


def with_the_stub(script):
    """The examples name Anthropic, and the stand-in model speaks OpenAI's protocol."""
    return script.replace("--provider claude", "--provider openai")


def test_the_workflows_pass_their_linters(tmp_path):
    workflow, action = EXAMPLES / "github-actions.yml", tools.ROOT / "action.yml"
    actionlint = tools.conda("actionlint") / "actionlint"
    subprocess.run([actionlint, workflow, *tools.ROOT.glob(".github/workflows/*.yml")], check=True)
    # It checks an action's inputs only where a workflow uses it by its path.
    local = Repo(tmp_path / "local")
    text = re.sub(r"OWNER/\S+", "./", workflow.read_text())
    local.write({".github/workflows/review.yml": text, "action.yml": action.read_text()})
    subprocess.run([actionlint], cwd=local.path, check=True)
    local.write({".github/workflows/review.yml": workflow.read_text()})
    zizmor = [tools.venv("zizmor") / "zizmor", "--offline", "--strict-collection", "--pedantic"]
    subprocess.run([*zizmor, local.path], check=True)
    for schema, path in (("gitlab-ci", EXAMPLES / "gitlab-ci.yml"), ("github-actions", action)):
        check = [hook_tools() / "check-jsonschema", "--builtin-schema", f"vendor.{schema}", path]
        subprocess.run(check, check=True)


def test_the_action_posts_answers_and_gives_a_fork_the_rules(tmp_path, shell, model):
    action = yaml.safe_load((tools.ROOT / "action.yml").read_text())
    model.answer = talking()
    with GitHub(tmp_path / "github") as github:
        pull = github.project("acme/shop", source()).pull(source(race=12))

        def job(name, event, code=0, **inputs):
            (tmp_path / "event.json").write_text(json.dumps(event))
            env = {
                **github.env,
                "GITHUB_ACTIONS": "true",
                "GITHUB_REPOSITORY": "acme/shop",
                "GITHUB_EVENT_NAME": name,
                "GITHUB_EVENT_PATH": tmp_path / "event.json",
                "COMMANDS": action["inputs"]["commands"]["default"],
            }
            env |= {"PROVIDER": "openai", "POLICY": "", "SANDBOX": "none", "UNPRIVILEGED": "false"}
            return shell(action["runs"]["steps"][-1]["run"], env=env | inputs, code=code)

        assert "RULES_PASSED" in job("pull_request", payload(pull), UNPRIVILEGED="true").stdout
        assert (
            "ANTHROPIC_API_KEY" in job("pull_request", payload(pull), 1, PROVIDER="claude").stderr
        )
        job("issue_comment", payload(pull, pull.say("reader", "playrunner review")))
        assert not model.calls and not pull.statuses
        job("issue_comment", payload(pull, pull.say("maintainer", "playrunner review")))
        assert pull.statuses == ["failure"]
        pull.push(source() | {"more.py": "a = 1\n"})
        job("pull_request", payload(pull))
        assert pull.statuses == ["success"]


def test_gitlab_ci_posts_answers_and_gives_a_fork_the_rules(tmp_path, shell, model):
    jobs = yaml.safe_load((EXAMPLES / "gitlab-ci.yml").read_text())
    scripts = {name: "\n".join(job.get("script", ())) for name, job in jobs.items()}
    model.answer = talking()
    with GitLab(tmp_path / "gitlab") as gitlab:
        pull = gitlab.project("acme/shop", source()).pull(source(race=12))
        env = {"CI_SERVER_URL": gitlab.url, "CI_JOB_TOKEN": gitlab.job_token}
        env |= {"CI_MERGE_REQUEST_PROJECT_PATH": "acme/shop", "CI_MERGE_REQUEST_IID": "1"}
        assert "RULES_PASSED" in shell(scripts["review a fork"], env=env).stdout

        options = {"cwd": tmp_path, "env": env | gitlab.env}
        assert "ANTHROPIC_API_KEY" in shell(scripts["review"], code=1, **options).stderr
        shell(with_the_stub(scripts["review"]), **options)
        [item] = json.loads((tmp_path / "code-quality.json").read_text())
        assert (item["severity"], pull.statuses) == ("major", ["failed"])

        event = tmp_path / "event.json"
        event.write_text(json.dumps(payload(pull, pull.say("author", "playrunner ask why?"))))
        shell(
            with_the_stub(scripts["answer a comment"]), env=gitlab.env | {"TRIGGER_PAYLOAD": event}
        )
        assert "It counts" in pull.comments[-1].body


@pytest.mark.parametrize("origin", ["the example", "this repository's hook"])
def test_pre_commit_stops_a_conflict_marker(tmp_path, shell, repo, origin):
    config = (EXAMPLES / "pre-commit-config.yaml").read_text()
    if origin != "the example":
        hooks = Repo(tmp_path / "hooks")
        shutil.copy(tools.ROOT / ".pre-commit-hooks.yaml", hooks.path)
        entry = {"repo": str(hooks), "rev": hooks.commit(), "hooks": [{"id": "playrunner"}]}
        config = yaml.dump({"repos": [entry]})
    repo.commit({".pre-commit-config.yaml": config})
    repo.write({"app.py": CONFLICT})
    script = f"{hook_tools()}/pre-commit install; git add .; git commit -m Change"
    assert "app.py" in shell(script, cwd=repo.path, code=1).stderr
    repo.write({"app.py": "a = 1\n"})
    shell("git commit -am Change", cwd=repo.path)


def test_the_git_hook_stops_a_defect_and_a_missing_key(shell, repo, model):
    commit_a_defect(repo, model)
    repo.git("reset", "--soft", "HEAD~")
    hook = repo.path / ".git/hooks/pre-commit"
    shutil.copy(EXAMPLES / "git-pre-commit", hook)
    assert "ANTHROPIC_API_KEY" in shell("git commit -m Change", cwd=repo.path, code=1).stderr
    hook.write_text(with_the_stub(hook.read_text()))
    assert DEFECT["description"] in shell("git commit -m Change", cwd=repo.path, code=1).stderr


def test_the_claude_code_hook_reports_on_commits_only(shell, repo, model):
    tools.apt("jq")
    commit_a_defect(repo, model)
    script = (EXAMPLES / "claude-code-hook").read_text()
    settings = json.loads((EXAMPLES / "claude-code-settings.json").read_text())
    [[hook]] = [entry["hooks"] for entry in settings["hooks"]["PostToolUse"]]
    installed = repo.path / ".claude/hooks/review"
    repo.write({".claude/hooks/review": with_the_stub(script)})
    installed.chmod(0o755)

    def after(command, code):
        call = json.dumps({"cwd": str(repo), "tool_input": {"command": command}})
        return shell(
            hook["command"], input=call, env={"CLAUDE_PROJECT_DIR": repo}, code=code
        ).stderr

    assert after("git status", 0) == ""
    assert DEFECT["description"] in after("git add . && git commit -m 'Add a mean'", 2)
    installed.write_text(script)
    assert "ANTHROPIC_API_KEY" in after("git commit", 2)
