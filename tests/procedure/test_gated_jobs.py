"""Two jobs of an AWX workflow with an approval between them."""

import json
import shutil

import pytest

from support import tools
from support.binary import BINARY
from support.jobs_controller import COLLECTIONS, Job
from support.procedure_project import HELD, files_holding


@pytest.fixture
def job(project, tmp_path):
    """Launches the project as AWX does: in a new directory, which is deleted afterwards."""
    project.tasks(f"""
        - raw: echo prepare >> {project.path}/effects; echo v7
          register: version
        - name: Deploy
          raw: echo deploy {{{{ version.stdout | trim }}}} >> {project.path}/effects
    """)
    for folder in ("aliases", "lasting"):
        (tmp_path / folder).mkdir()
    (tmp_path / "aliases/ansible-playbook").symlink_to(BINARY)

    def launch(number, code, key="k" * 32, **variables):
        private = tmp_path / f"awx_{number}"
        shutil.copytree(project.path, private / "project")
        (private / "env").mkdir()
        variables = {
            "awx_job_id": number,
            "awx_user_name": "approver",
            "playrunner_gate": "Deploy",
            "playrunner_journal_dir": str(tmp_path / "lasting"),
            **variables,
        }
        (private / "env/extravars").write_text(json.dumps(variables))
        path = f"{tmp_path}/aliases:{project.playrunner.env['PATH']}"
        env = {"PATH": path, "JOB_ID": number, "PLAYRUNNER_JOURNAL_KEY": key}
        arguments = ["run", private, "-p", "site.yml", "--json"]
        run = project(*arguments, program=project.bin / "ansible-runner", env=env, code=code)
        shutil.rmtree(private)
        events = [json.loads(line) for line in run.stdout.splitlines() if line.startswith("{")]
        stats = [event["event_data"] for event in events if event["event"] == "playbook_on_stats"]
        return run.stdout, [data["artifact_data"] for data in stats]

    return launch


def test_one_job_publishes_the_gate_and_the_next_carries_on(project, job):
    held, [artifacts] = job(1, HELD)
    assert "deploy v7" not in held
    pending = artifacts["playrunner_pending"]
    assert (pending["task"], pending["host"], project.effects) == ("Deploy", "one", ["prepare"])
    log = ["procedure", "log", pending["journal"]]
    with_key = {"env": {"PLAYRUNNER_JOURNAL_KEY": "k" * 32}}
    assert "echo deploy v7" in project(*log, **with_key).stdout
    assert "raw: " not in project(*log, code=1).stdout

    changed = job(4, 1, playrunner_decision="approve", other="value", **artifacts)[0]
    assert "the extra variable `other` changed" in changed
    output, published = job(2, 0, playrunner_decision="approve", **artifacts)
    assert project.effects == ["prepare", "deploy v7"]
    assert "replayed: [one]" in output and published == [{}]
    assert 'approve "Deploy" by approver' in project(*log, **with_key).stdout
    assert "already decided: approve" in job(3, 1, playrunner_decision="deny", **artifacts)[0]


def test_a_job_refuses_to_start_without_a_lasting_path_and_a_key(project, job, tmp_path):
    for settings, cause in [
        ({"key": ""}, "needs PLAYRUNNER_JOURNAL_KEY"),
        ({"playrunner_journal_dir": ""}, "a path that outlasts the job"),
        ({"playrunner_journal_dir": str(tmp_path / "awx_1/project")}, "outside the job's own"),
        ({"playrunner_journal_dir": str(tmp_path / "unmounted")}, "does not exist"),
        ({"playrunner_decision": "approve"}, "no earlier job"),
    ]:
        assert cause in job(1, 1, **settings)[0]
    assert project.effects == []


def test_the_worker_gates_a_job_with_no_alias_on_its_path(project, tmp_path):
    key, effects = "injected-key-" * 3, project.path / "effects"
    playbook = project.tasks("- import_role: {name: release}", hosts="localhost").read_text()
    role = f"""
        - raw: echo prepare >> {effects}
        - {{name: Deploy, raw: echo deploy >> {effects}}}
    """
    (tmp_path / "lasting").mkdir()

    def launch(number, **variables):
        files = {
            "project/ansible.cfg": "[defaults]\nroles_path = roles\n",
            "project/roles/release/tasks/main.yml": role.rstrip(),
            "project/plays/site.yml": playbook,
        }
        lasting = {"playrunner_gate": "Deploy", "playrunner_journal_dir": f"{tmp_path}/lasting"}
        environment = {"PLAYRUNNER_JOURNAL_KEY": key}
        job = Job(tmp_path / f"awx_{number}", lasting | variables, environment, files=files)
        job.kwargs["playbook"] = "plays/site.yml"
        worker = [BINARY, "worker", "--private-data-dir", tmp_path / f"node_{number}", "--delete"]
        result = job.run(worker, env={k: str(v) for k, v in project.playrunner.env.items()})
        assert key.encode() not in result.stream
        assert not files_holding(key, result.artifacts, tmp_path / "lasting")
        shutil.rmtree(tmp_path / f"node_{number}", ignore_errors=True)
        assert result.data("playbook_on_stats"), result.text
        return result.status, result.data("playbook_on_stats")[-1]["artifact_data"]

    status, artifacts = launch(1)
    assert (status, artifacts["playrunner_pending"]["task"]) == ("failed", "release : Deploy")
    assert launch(2, **artifacts) == (status, artifacts), "with no decision it is held again"
    assert project.effects == ["prepare"]
    assert launch(3, playrunner_decision="approve", **artifacts) == ("successful", {})
    assert project.effects == ["prepare", "deploy"]


def test_a_review_job_is_held_like_any_other(project, repo, tmp_path):
    repo.commit({"app.py": "x = 1\n"})
    (tmp_path / "lasting").mkdir()
    gate = {"playrunner_gate": "Review*", "playrunner_journal_dir": f"{tmp_path}/lasting"}
    review = {"repo_path": str(repo), "agent_family": "rules"}
    environment = {"PLAYRUNNER_JOURNAL_KEY": "k" * 32, "ANSIBLE_COLLECTIONS_PATH": str(COLLECTIONS)}

    def launch(number, **variables):
        job = Job(tmp_path / f"awx_{number}", gate | review | variables, environment)
        worker = [BINARY, "worker", "--private-data-dir", tmp_path / f"node_{number}", "--delete"]
        return job.run(worker, env={k: str(v) for k, v in project.playrunner.env.items()})

    held = launch(1)
    assert held.status == "failed" and not (project.playrunner.home / "reviews").exists()
    artifacts = held.data("playbook_on_stats")[-1]["artifact_data"]
    done = launch(2, playrunner_decision="approve", **artifacts)
    assert done.status == "successful", done.text
    assert (project.playrunner.home / "reviews").exists()


def test_a_gated_ad_hoc_command_is_refused(project):
    project.write("../job/env/extravars", "playrunner_gate: '*'")
    touch = ["-m", "raw", "-a", f"echo ran >> {project.path}/effects", "--hosts", "localhost"]
    assert "cannot be gated" in project("run", "../job", *touch, code=1).stderr
    assert project.effects == []


def test_a_resume_that_is_a_job_publishes_the_gate_and_asks_nobody(project, tmp_path):
    project.tasks("- {name: '[prod] Deploy', raw: echo deploy >> effects}")
    project.play("--gate", "[prod] Deploy", code=HELD)
    project.write("../job/args", f"{BINARY} procedure resume {project.journal}")
    lines = project("run", "../job", "-p", "unused", "--json", code=HELD).stdout.splitlines()
    [stats] = [json.loads(line) for line in lines if "playbook_on_stats" in line]
    assert stats["event_data"]["artifact_data"]["playrunner_pending"]["task"] == "[prod] Deploy"


def test_a_gate_that_could_not_hold_refuses_the_job(project, tmp_path):
    project.write("../job/project/site.yml", project.tasks("- raw: 'true'").read_text())
    project.write("../job/env/extravars", "playrunner_gate: raw")
    bwrap = tools.apt("bwrap", "bubblewrap")
    isolated = ["--process-isolation", "--process-isolation-executable", bwrap]
    run = ["run", "../job", "-p", "site.yml"]
    assert "under bubblewrap" in project(*run, *isolated, code=1).stderr
    project.write("../job/env/extravars", f"playrunner_gate: raw\ndeep: {'[' * 140}{']' * 140}")
    assert "sets `playrunner_gate`, but cannot be read" in project(*run, code=1).stderr
