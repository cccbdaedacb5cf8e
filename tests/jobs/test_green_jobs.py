"""A job is green only if it reviewed what it was asked to, and it shows no credential."""

import itertools
import json

import pytest

from support import tools
from support.binary import BINARY
from support.forge_flaws import source, spotting
from support.forge_stand_in import GitHub
from support.jobs_controller import COLLECTIONS, ORDINARY, REVIEW, Job, inventory_script

ROUTES = {"native": REVIEW, "module": REVIEW + "      when: true\n"}
IMPORTED = {"project/tasks.yml": "- playrunner.core.review:\n"}
IMPORTING = "- hosts: localhost\n  gather_facts: false\n  tasks:\n    - import_tasks: tasks.yml\n"
KEY = "k3y-" + "of-the-model-0123456789"


@pytest.fixture
def launch(tmp_path, playrunner, model):
    numbers = itertools.count(1)

    def launch(variables=None, env=None, **options):
        number = next(numbers)
        env = {"ANSIBLE_COLLECTIONS_PATH": str(COLLECTIONS), "JOB_ID": str(number), **(env or {})}
        env["PATH"] = f"{BINARY.parent}:{tools.ansible()}:{playrunner.env['PATH']}"
        job = Job(tmp_path / f"job-{number}", variables, env, **options)
        return job.run([BINARY, "worker"], playrunner.env)

    return launch


@pytest.mark.parametrize("route", ROUTES)
def test_no_slice_says_success_for_the_whole_sweep(launch, model, tmp_path, route):
    model.answer = spotting()
    with GitHub(tmp_path / "github") as github:
        # By their names, these are in the shards 1/4 and 2/4.
        github.project("example/api", source()).pull(source(race=12))
        github.project("example/app", source()).pull({"a.py": "a = 1\n"})
        published = []
        for shard in (1, 2, 3):
            hosts = inventory_script({"shard": {"review_shard": f"{shard}/4"}})
            options = {"playbook": ROUTES[route], "files": {"inventory/hosts": hosts}}
            result = launch({"review_orgs": [f"{github.url}/example"]}, github.env, **options)
            assert result.status == "successful", result.text
            published.append(result.data("playbook_on_stats")[-1]["artifact_data"])
    shared = [each["plaibook_ci"]["check_conclusion"] for each in published]
    assert shared == ["failure", "partial", "partial"]
    folded = {key: value["check_conclusion"] for each in published for key, value in each.items()}
    assert folded == {
        "plaibook_ci": "partial",
        "plaibook_ci_job_1_shard_1_of_4": "failure",
        "plaibook_ci_job_2_shard_2_of_4": "success",
        "plaibook_ci_job_3_shard_3_of_4": "neutral",
    }


@pytest.mark.parametrize("route", ROUTES)
def test_a_limit_that_leaves_the_review_out_fails_the_job(launch, model, route):
    result = launch(playbook=ROUTES[route], cmdline="--limit web")
    assert (result.status, result.verdict["check_conclusion"]) == ("failed", "failure")
    assert "Remove the limit" in result.text and not model.calls


def test_a_limit_that_matches_localhost_does_not(launch, repo):
    repo.commit({"a.py": "a = 1\n"})
    inventory = {"inventory/hosts": "[control]\nlocalhost ansible_connection=local\n"}
    variables = {"repo_path": str(repo), "agent_family": "rules"}
    result = launch(variables, cmdline="--limit control", files=inventory)
    assert result.verdict["targets"][0]["verdict"] == "RULES_PASSED"


def test_tags_that_leave_the_review_out_fail_the_job(launch):
    result = launch(cmdline="--tags deploy")
    assert result.status == "failed" and "tags leave out the review" in result.text


@pytest.mark.parametrize("playbook", [IMPORTING, ORDINARY], ids=["imported review", "ordinary"])
def test_no_credential_comes_back(launch, repo, playbook):
    repo.commit({"a.py": "a = 1\n"})
    variables = {"repo_path": str(repo), "agent_family": "rules"}
    env = {"ANTHROPIC_API_KEY": KEY, "DB_PASSWORD": KEY[::-1], "REGION": "north"}
    result = launch(variables, env, playbook=playbook, files=IMPORTED)
    assert result.status == "successful", result.text
    stored = "".join(p.read_text() for p in result.artifacts.rglob("*") if p.is_file())
    assert not any(key in stored + json.dumps(result.statuses) for key in (KEY, KEY[::-1]))
    assert json.loads((result.artifacts / "command").read_text())["env"]["REGION"] == "north"
    starting = result.statuses[0]["env"]
    assert starting["REGION"] == "**********" and starting["AWX_PRIVATE_DATA_DIR"].startswith("/")
