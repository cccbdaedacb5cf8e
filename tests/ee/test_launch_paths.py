"""A review and an ordinary playbook by each way that the execution environment is started."""

import json
import os
import shutil

import pytest

from support import ee_tools, tools
from support.binary import BINARY
from support.ee_tools import docker
from support.jobs_controller import (
    DEFECT,
    ORDINARY,
    REVIEW,
    STAGES,
    Job,
    commit_a_defect,
    write_files,
)
from support.repos import Repo


@pytest.fixture(scope="module")
def image():
    return ee_tools.image()


@pytest.fixture
def review_job(tmp_path, model):
    """A job that reviews the last commit of its own project."""

    def review_job(**options):
        commit_a_defect(Repo(tmp_path / "job/project"), model)
        variables = {"review_type": "commit", "fail_on_regressions": False}
        return Job(tmp_path / "job", variables, model.env, **options)

    return review_job


def assert_reviewed_natively(result):
    assert result.status == "successful", result.text
    assert [stage for stage in result.stages if stage in STAGES] == STAGES
    assert result.verdict["targets"][0]["verdict"] == "NEEDS_CHANGES"
    assert DEFECT["description"] in result.text
    assert list(result.artifacts.glob("reviews/*/findings.md"))


def assert_ran_ansible(result):
    assert result.status == "successful", result.text
    assert [data["res"]["msg"] for data in result.data("runner_on_ok")] == ["hello 42"]
    assert result.events[-1]["event"] == "playbook_on_stats"


def pod(image, *options):
    worker = ["ansible-runner", "worker", "--private-data-dir=/runner"]
    return ["docker", "run", "--rm", "-i", "--network=host", *options, image, *worker]


# The image's own user; one as OpenShift assigns; one that cannot even add itself to /etc/passwd.
@pytest.mark.parametrize("user", ["1000", "1000680000:0", "4242:4242"])
def test_a_container_group_reviews_under_any_uid(image, review_job, user):
    # A line on stderr would join the stream, and the stock receiver would call the job an error.
    assert_reviewed_natively(review_job().run(pod(image, f"--user={user}")))


def test_a_container_group_runs_an_ordinary_playbook(tmp_path, image):
    job = Job(tmp_path / "job", playbook=ORDINARY)
    assert_ran_ansible(job.run(pod(image, "--user=1000680000:0")))


def test_a_container_group_finds_the_collection_for_a_templated_review(image, review_job):
    templated = REVIEW.replace("  tasks:", "  vars: {review_extra_notes: '{{ 6 * 7 }}'}\n  tasks:")
    result = review_job(playbook=templated).run(pod(image))
    assert (result.status, result.tasks) == ("successful", ["Review the targets"])
    assert result.verdict["targets"][0]["verdict"] == "NEEDS_CHANGES"


def test_a_read_only_home_says_what_to_change(image, review_job):
    job = review_job()
    job.kwargs["envvars"]["HOME"] = "/usr/share"
    result = job.run(pod(image))
    assert result.status == "failed"
    assert "review_output_base" in result.text


def test_the_image_has_its_tools_and_no_credentials(image):
    script = """
        command -v git ssh >/dev/null
        readlink "$(command -v ansible-runner)" "$(command -v ansible-playbook)"
        ee-python -c 'import ansible_runner'
    """
    said = docker("run", "--rm", "--network=none", image, "bash", "-ec", script)
    assert said.split() == ["/opt/playrunner/bin/playrunner"] * 2
    [inspected] = json.loads(docker("image", "inspect", image))
    names = {entry.split("=")[0] for entry in inspected["Config"]["Env"]}
    assert names == {"PATH", "LANG", "PIP_BREAK_SYSTEM_PACKAGES", "EP_ON_ERROR"}


@pytest.mark.parametrize("worker", ["stock", "ours"])
def test_an_execution_node_runs_both_in_the_image(tmp_path, playrunner, image, review_job, worker):
    program = tools.ansible() / "ansible-runner" if worker == "stock" else BINARY
    command = [program, "worker", f"--private-data-dir={tmp_path / 'node'}", "--delete"]
    isolation = ee_tools.isolation(image)
    result = review_job(**isolation).run(command, playrunner.env)
    assert_reviewed_natively(result)
    assert "docker" in result.statuses[0]["command"][0]
    assert result.data("runner_on_ok")[0]["task_path"].startswith("/runner/project/")
    ordinary = Job(tmp_path / "ordinary", playbook=ORDINARY, **isolation)
    assert_ran_ansible(ordinary.run(command, playrunner.env))


@pytest.mark.parametrize("in_image", [True, False], ids=["with the EE", "without"])
def test_navigator_saves_the_stages_in_its_artifact(tmp_path, playrunner, repo, model, in_image):
    commit_a_defect(repo, model)
    write_files(repo.path, {"review.yml": REVIEW, "ordinary.yml": ORDINARY})
    shutil.copy(tools.ROOT / "ansible-navigator.yml", repo.path)
    path = [ee_tools.programs(), playrunner.env["PATH"]]
    if in_image:
        options = ["--eei", ee_tools.image(), "--ce", "docker", "--pp", "never"]
        options += ["--container-options=--network=host"]
    else:
        options = ["--ee", "false"]
        playrunner("link", tmp_path / "aliases")
        path.insert(0, tmp_path / "aliases")

    def navigate(playbook, *arguments):
        artifact = tmp_path / f"{playbook}.json"
        playrunner(
            *("run", playbook, "--mode", "stdout", "--pas", artifact, *options, *arguments),
            program=ee_tools.programs() / "ansible-navigator",
            cwd=repo.path,
            env={"PATH": os.pathsep.join(map(str, path))},
        )
        saved = json.loads(artifact.read_text())
        assert saved["status"] == "successful"
        return saved["plays"][0]["tasks"]

    tasks = navigate("review.yml", "-e", "review_type=commit fail_on_regressions=false")
    by_stage = {task["task"].rpartition(": ")[2]: task for task in tasks}
    assert [stage for stage in by_stage if stage in STAGES] == STAGES
    assert {task["__result"].lower() for task in tasks} == {"ok"}
    assert by_stage["verdict"]["res"]["findings"][0]["description"] == DEFECT["description"]
    assert [task["res"]["msg"] for task in navigate("ordinary.yml")] == ["hello 42"]
