"""A controller's webhook job for an event that needs nothing, from its input to its end."""

import copy

from support import tools
from support.jobs_controller import COLLECTIONS, Job, inventory_script

# A push to a branch, of about the size that GitHub sends for twenty commits.
COMMIT = {"id": "0" * 40, "message": "A change\n" * 20}
PUSH = {
    "ref": "refs/heads/main",
    "commits": [COMMIT | {"modified": [f"src/{n}.py" for n in range(40)]} for _ in range(20)],
    "repository": {"html_url": "https://github.com/example/app"},
    "sender": {"login": "author"},
}
# What else AWX gives a webhook's job, under each of two prefixes.
METADATA = """job_id job_launch_type inventory_id inventory_name project_revision project_scm_branch
job_template_id job_template_name execution_node webhook_event_type webhook_event_guid
webhook_event_ref webhook_status_api"""


def run(bench):
    variables = {"post_results": True}
    for prefix in ("awx", "tower"):
        variables |= {f"{prefix}_{name}": "1" for name in METADATA.split()}
        variables[f"{prefix}_webhook_payload"] = copy.deepcopy(PUSH)
    # Nothing listens there, and nothing is asked of it.
    credentials = {"OPENAI_BASE_URL": "http://127.0.0.1:9/v1", "OPENAI_API_KEY": "k" * 40}
    credentials |= {"GITHUB_SERVER_URL": "http://127.0.0.1:9", "GITHUB_TOKEN": "t" * 40}

    def times(worker, path):
        directory, env = bench.directory(), bench.playrunner().env
        env |= {"PATH": path, "ANSIBLE_COLLECTIONS_PATH": str(COLLECTIONS)}
        files = {"inventory/hosts": inventory_script({})}
        job = Job(directory / "job", variables, credentials, files=files)
        (directory / "input").write_bytes(job.transmit())

        def once():
            with open(directory / "input", "rb") as stdin:
                command = [worker, "worker", f"--private-data-dir={bench.directory()}"]
                sample = bench.once(command, weigh=False, stdin=stdin, env=env)
            assert b'"successful"' in sample.stdout and b'"neutral"' in sample.stdout
            return sample

        return bench.repeat(once)

    # With no Ansible on its PATH, the job cannot have started one.
    ours = times(bench.binary, "/usr/bin:/bin")
    path = f"{bench.binary.parent}:{tools.ansible()}:/usr/bin:/bin"
    peer = times(tools.ansible() / "ansible-runner", path)
    for name, field in {"A webhook job with nothing to do": "wall", "…CPU": "cpu"}.items():
        figures = ([getattr(it, field) * 1000 for it in samples] for samples in (ours, peer))
        bench.ratio(name, *figures, "ms")
