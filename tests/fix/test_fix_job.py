"""fix.yml as a job template."""

import pytest

from support import tools
from support.fix_model import BUG, patch, script
from support.jobs_controller import COLLECTION, COLLECTIONS, Job


@pytest.fixture
def launch(fix, project, playrunner, tmp_path):
    """Under the stock runner. Jinja in a variable sends the job through the real Ansible."""
    playrunner("link", tmp_path / "aliases", "--only", "ansible-playbook")
    path = f"{tmp_path / 'aliases'}:{tools.ansible()}:{playrunner.env['PATH']}"
    env = {**playrunner.env, "PATH": path, "ANSIBLE_COLLECTIONS_PATH": str(COLLECTIONS)}

    def launch(play_vars="{}"):
        playbook = (COLLECTION / "playbooks/fix.yml").read_text()
        playbook = playbook.replace("  tasks:", f"  vars: {play_vars}\n  tasks:")
        job = Job(tmp_path / "job", {"repo_path": str(project)}, playbook=playbook)
        directory = f"--private-data-dir={tmp_path / 'runner'}"
        return job.run([tools.ansible() / "ansible-runner", "worker", directory], env)

    return launch


def test_each_stage_is_a_task(launch):
    result = launch()
    ours = ["context", "plan", "patch", "validate"]
    assert result.status == "successful"
    assert [stage for stage in result.stages if stage in ours] == ours
    assert "Proven: the reproduction fails" in result.text and "fix.patch" in result.text


def test_a_fix_that_is_not_proven_fails_the_job(launch, model):
    model.answer = script([patch(BUG)])
    result = launch("{fix_max_attempts: '{{ 2 - 1 }}'}")
    assert (result.status, len(result.tasks)) == ("failed", 1)
    assert "Gave up after 1 attempt" in result.text
    assert "is NOT_FIXED" in result.text and "the patch changes nothing" in result.text
