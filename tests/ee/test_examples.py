"""The examples for CI systems and hooks: each is linted, and its commands are run."""

import json
import shutil
import subprocess

import pytest
import yaml

from support import tools
from support.binary import BINARY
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


@pytest.fixture
def checkout(tmp_path, repo, model):
    """A clone whose head is a pull request's, one commit ahead of `main`."""
    commit_a_defect(repo, model)
    repo.git("branch", "topic")
    repo.git("reset", "--hard", "HEAD~")
    clone = Repo(tmp_path / "checkout")
    clone.git("remote", "add", "origin", repo)
    clone.git("fetch", "origin")
    clone.git("checkout", "--detach", "origin/topic")
    return clone.path


def test_the_workflows_pass_their_linters():
    workflows = [EXAMPLES / "github-actions.yml", *tools.ROOT.glob(".github/workflows/*.yml")]
    subprocess.run([tools.conda("actionlint") / "actionlint", *workflows], check=True)
    gitlab = ["--builtin-schema", "vendor.gitlab-ci", EXAMPLES / "gitlab-ci.yml"]
    subprocess.run([hook_tools() / "check-jsonschema", *gitlab], check=True)


def test_github_actions_writes_sarif_and_fails_without_its_secret(tmp_path, shell, checkout):
    steps = yaml.safe_load((EXAMPLES / "github-actions.yml").read_text())["jobs"]["review"]["steps"]
    [script] = [step["run"] for step in steps if step.get("name") == "Review"]
    env = {
        "CI": "true",
        "GITHUB_BASE_REF": "main",
        "RUNNER_TEMP": tmp_path,
        "ANTHROPIC_API_KEY": "",
    }
    shell(script, cwd=checkout, env={**env, "PROVIDER": "openai"}, code=2)
    [result] = json.loads((tmp_path / "review.sarif").read_text())["runs"][0]["results"]
    assert DEFECT["description"] in result["message"]["text"]
    shell(script, cwd=checkout, env={**env, "PROVIDER": "rules"})
    done = shell(script, cwd=checkout, env={**env, "PROVIDER": "claude"}, code=1)
    assert "ANTHROPIC_API_KEY" in done.stderr


def test_gitlab_ci_writes_code_quality_and_fails_without_its_secret(shell, checkout):
    job = yaml.safe_load((EXAMPLES / "gitlab-ci.yml").read_text())["review"]
    script = "\n".join(job["script"])
    options = {"cwd": checkout, "env": {"CI_MERGE_REQUEST_TARGET_BRANCH_NAME": "main"}}
    shell(with_the_stub(script), code=2, **options)
    [item] = json.loads((checkout / job["artifacts"]["reports"]["codequality"]).read_text())
    assert (item["location"]["path"], item["severity"]) == ("app.py", "major")
    assert "ANTHROPIC_API_KEY" in shell(script, code=1, **options).stderr


@pytest.mark.parametrize("source", ["the example", "this repository's hook"])
def test_pre_commit_stops_a_conflict_marker(tmp_path, shell, repo, source):
    config = (EXAMPLES / "pre-commit-config.yaml").read_text()
    if source != "the example":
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
