"""Two jobs of an AWX workflow with an approval between them, under the stock ansible-runner."""

import json
import shutil

import pytest

from support.binary import BINARY
from support.procedure_project import HELD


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
    _, [artifacts] = job(1, HELD)
    pending = artifacts["playrunner_pending"]
    assert (pending["task"], pending["host"], project.effects) == ("Deploy", "one", ["prepare"])

    output, published = job(2, 0, playrunner_decision="approve", **artifacts)
    assert project.effects == ["prepare", "deploy v7"]
    assert "replayed: [one]" in output and published == [{}]
    log = project("procedure", "log", pending["journal"], env={"PLAYRUNNER_JOURNAL_KEY": "k" * 32})
    assert 'approve "Deploy" by approver' in log.stdout
    assert "already decided: approve" in job(3, 1, playrunner_decision="deny", **artifacts)[0]
    changed = job(4, 1, playrunner_decision="approve", other="value", **artifacts)[0]
    assert "the extra variable `other` changed" in changed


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
