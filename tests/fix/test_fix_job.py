"""fix.yml as a job template."""

import pytest

from support.binary import BINARY
from support.fix_model import BUG, patch, script
from support.jobs_controller import COLLECTION, Job


@pytest.fixture
def launch(fix, project, playrunner, tmp_path):
    def launch(**variables):
        playbook = (COLLECTION / "playbooks/fix.yml").read_text()
        job = Job(tmp_path / "job", {"repo_path": str(project), **variables}, playbook=playbook)
        worker = [BINARY, "worker", f"--private-data-dir={tmp_path / 'runner'}"]
        return job.run(worker, playrunner.env)

    return launch


def test_each_stage_is_a_task(launch):
    result = launch()
    ours = ["context", "plan", "patch", "validate"]
    assert result.status == "successful"
    assert [stage for stage in result.stages if stage in ours] == ours
    assert "Proven: the reproduction fails" in result.text and "fix.patch" in result.text


def test_a_fix_that_is_not_proven_fails_the_job(launch, model):
    model.answer = script([patch(BUG)])
    result = launch(fix_max_attempts=1)
    assert result.status == "failed"
    assert "is NOT_FIXED" in result.text and "the patch changes nothing" in result.text
