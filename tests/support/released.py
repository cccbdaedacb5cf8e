"""The setting in which a release's stored files are made, and later opened.

Stored files name their own paths and servers, so both must be the same on every machine: the
binary runs with a scratch folder mounted at /srv/work, and the servers have fixed ports.
"""

import dataclasses
import json
import shutil
import subprocess
from pathlib import Path

from support import tools
from support.binary import BINARY, Playrunner, clean_environment
from support.forge_flaws import spotting
from support.forge_stand_in import GitHub
from support.forge_stand_in.projects import Comment, Pull
from support.repos import Repo
from support.stub_model import StubModel

WORK = Path("/srv/work")
PROGRAM = Path("/srv/bin/playrunner")
KEY = "k" * 32
AGENT_FILES = {
    ".claude/settings.json": '{\n\t"model": "opus"\n}\n',
    ".ansible.cfg": "# mine\n[defaults]\nstdout_callback = yaml\n",
}


class Model(StubModel):
    def server_bind(self):
        self.server_address = ("127.0.0.1", 18416)
        super().server_bind()


class Forge(GitHub):
    def server_bind(self):
        self.server_address = ("127.0.0.1", 18417)
        super().server_bind()


class Setting:
    """Call it to run playrunner, to which `path` is /srv/work."""

    def __init__(self, path):
        self.path, self.playrunner = path, Playrunner(path / "home")
        self.env = self.playrunner.env
        self.env["HOME"] = WORK / "home"

    def __enter__(self):
        self.ports = tools.locked("fixed-ports")
        self.ports.__enter__()
        self.model, self.forge = Model(spotting()), Forge(self.path / "forge")
        self.env |= {**self.model.env, **self.forge.env, "PLAYRUNNER_STATE_KEY": KEY}
        # The default when the fixtures were made. Another model would rightly review anew.
        self.env["ANSIBLE_REVIEW_OPENAI_MODEL"] = "gpt-5.6"
        return self

    def __exit__(self, *_):
        for server in (self.model, self.forge):
            server.shutdown()
            server.server_close()
        self.ports.__exit__(None, None, None)

    def __call__(self, *args, cwd=".", **options):
        mounts = ["--dev-bind", "/", "/", "--tmpfs", "/srv", "--bind", self.path, WORK]
        mounts += ["--ro-bind", BINARY, PROGRAM, "--symlink", PROGRAM, "/srv/bin/ansible-playbook"]
        place = ["--unshare-uts", "--hostname", "builder", "--chdir", WORK / cwd]
        bwrap = tools.apt("bwrap", "bubblewrap")
        return self.playrunner(*mounts, *place, PROGRAM, *args, program=bwrap, **options)

    def review(self, *args, **options):
        done = self("review", "--json", "--no-sandbox", *args, **options)
        [target] = json.loads(done.stdout)["targets"]
        return target

    def outside(self, path):
        """Where a path that playrunner names really is."""
        return self.path / Path(path).relative_to(WORK)

    def use_ansible(self):
        self.env["PATH"] = f"{tools.ansible()}:{self.env['PATH']}"

    def job(self, number, code, **variables):
        """Runs the playbook as a gated job, and gives the artifacts that it published."""
        private = self.path / f"job_{number}"
        shutil.copytree(self.path / "deploy", private / "project")
        (private / "env").mkdir()
        gate = {"playrunner_gate": "Deploy", "playrunner_journal_dir": str(WORK / "lasting")}
        launcher = {"awx_job_id": number, "awx_user_name": "approver"}
        (private / "env/extravars").write_text(json.dumps({**launcher, **gate, **variables}))
        env = {"JOB_ID": number, "PLAYRUNNER_JOURNAL_KEY": KEY}
        arguments = ["run", WORK / private.name, "-p", "site.yml", "--json"]
        lines = self(*arguments, env=env, code=code).stdout.splitlines()
        shutil.rmtree(private)
        events = [json.loads(line) for line in lines if line.startswith("{")]
        [stats] = [event for event in events if event["event"] == "playbook_on_stats"]
        return stats["event_data"]["artifact_data"]

    @property
    def effects(self):
        return (self.path / "effects").read_text().splitlines()

    def save_repository(self, git_dir, name):
        export = ["git", "--git-dir", git_dir, "fast-export", "--all"]
        history = subprocess.check_output(export, env=clean_environment(self.path))
        (self.path / f"{name}.history").write_bytes(history)

    def restore_repository(self, name):
        repo = Repo(self.path / name)
        repo.git("fast-import", "--quiet", input=(self.path / f"{name}.history").read_text())
        repo.git("reset", "-q", "--hard")
        return repo

    def save_pull(self, pull):
        self.save_repository(pull.project.git_dir, "forge")
        comments = [dataclasses.asdict(comment) for comment in pull.all_comments]
        saved = {"head": pull.head, "base_sha": pull.base_sha, "comments": comments}
        saved["statuses"] = pull.project.statuses
        (self.path / "pull.json").write_text(json.dumps(saved, indent=1) + "\n")

    def restore_pull(self):
        saved = json.loads((self.path / "pull.json").read_text())
        project = self.forge.project("acme/shop", {})
        history = (self.path / "forge.history").read_bytes()
        project.git("fast-import", "--quiet", "--force", input=history)
        project.statuses += saved["statuses"]
        pull = project.pulls[1] = Pull(project, 1, head=saved["head"], base_sha=saved["base_sha"])
        for fields in saved["comments"]:
            place = fields["place"] and tuple(fields["place"])
            pull.all_comments.append(Comment(**{**fields, "place": place}))
        return pull
