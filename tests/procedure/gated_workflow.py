"""An AWX workflow of one template, whose `Deploy` task someone wants gated."""

import json
import shutil
from dataclasses import dataclass

from support.binary import BINARY
from support.jobs_controller import inventory_script, write_files

# These load the gate that an extra variable asks for.
GATING = ["run", "stock runner with the alias", "args"]
LAUNCHERS = [*GATING, "binary", "full path in args", "args without the variables", "play"]
PLACES = [
    "extra",
    "environment",
    "inventory",
    "inventory host",
    "group_vars",
    "host_vars",
    "play",
    "later play",
    "vars_files",
    "role defaults",
    "role vars",
    "task",
    "set_fact",
    "include_vars",
    "templated include_vars",
]
MISSPELLINGS = ["playrunner_gates", "playruner_gate", "playrunner_gaet", "Playrunner-Gate"]


@dataclass
class Ended:
    code: int
    output: str
    artifacts: dict


class Workflow:
    def __init__(self, project, place="extra", name="playrunner_gate", glob="Deploy", hosts="a"):
        self.project, self.root, self.hosts = project, project.path.parent, list(hosts)
        self.place, self.declared = place, {name: glob}
        self.jobs = 0
        for folder in ("lasting", "aliases"):
            (self.root / folder).mkdir()
        (self.root / "aliases/ansible-playbook").symlink_to(BINARY)

    def at(self, place):
        return self.declared if self.place == place else {}

    def done(self, task):
        """The hosts on which the task has run, once for each time."""
        lines = (line.split() for line in self.project.effects)
        return sorted(host for name, host in lines if name == task)

    def files(self, hosts):
        def note(name):
            return {"name": name, "raw": f"echo {name} {{{{ inventory_hostname }}}} >> {effects}"}

        effects = self.project.path / "effects"
        setting = {
            "set_fact": [{"set_fact": self.declared}],
            "include_vars": [{"include_vars": "included.yml"}],
            "templated include_vars": [{"include_vars": "{{ 'included' }}.yml"}],
        }
        deploy = note("Deploy") | {"vars": self.at("task")}
        play = {"hosts": "all", "gather_facts": False, "vars": self.at("play"), "roles": ["app"]}
        play |= {"vars_files": ["listed.yml"]}
        play |= {"tasks": [note("Prepare"), *setting.get(self.place, []), deploy]}
        later = {"hosts": "all", "gather_facts": False, "vars": self.at("later play")}
        documents = {
            "site.yml": [play, later],
            "vars/included.yml": self.declared,
            "listed.yml": self.at("vars_files"),
            "group_vars/all.yml": self.at("group_vars"),
            "roles/app/defaults/main.yml": self.at("role defaults"),
            "roles/app/vars/main.yml": self.at("role vars"),
            **{f"host_vars/{host}.yml": self.at("host_vars") for host in self.hosts},
        }
        files = {f"project/{name}": json.dumps(data) for name, data in documents.items()}
        variables = {"ansible_connection": "local", **self.at("inventory")}
        hostvars = {host: self.at("inventory host") for host in hosts}
        return files | {"inventory/hosts": inventory_script(hostvars, variables)}

    def job(self, launcher="run", hosts=None, files=None, options=(), **variables):
        self.jobs += 1
        private = self.root / f"awx_{self.jobs}"
        if self.place == "extra":
            variables |= {"playrunner_journal_dir": str(self.root / "lasting"), **self.declared}
        extra = {"env/extravars": json.dumps({"awx_job_id": self.jobs, **variables})}
        write_files(private, self.files(hosts or self.hosts) | extra | (files or {}))
        real = self.project.bin / "ansible-playbook"
        bare = f"site.yml -i {private}/inventory"
        whole = f"{bare} -e @{private}/env/extravars"
        args = {
            "args": f"ansible-playbook {whole}",
            "full path in args": f"{real} {whole}",
            "args without the variables": f"ansible-playbook {bare}",
            "play": f"{BINARY} play {whole}",
        }
        if launcher in args:
            (private / "args").write_text(args[launcher])
        what = ["-p", "site.yml"]
        if launcher == "binary":
            what += ["--binary", real, "--cmdline", "site.yml"]
        env = {"JOB_ID": self.jobs, "PLAYRUNNER_JOURNAL_KEY": "k" * 32}
        env |= {name.upper(): value for name, value in self.at("environment").items()}
        how = {}
        if launcher == "stock runner with the alias":
            env["PATH"] = f"{self.root}/aliases:{self.project.playrunner.env['PATH']}"
            how["program"] = self.project.bin / "ansible-runner"
        run = self.project("run", private, *what, "--json", *options, env=env, code=None, **how)
        shutil.rmtree(private)
        events = [json.loads(line) for line in run.stdout.splitlines() if line.startswith("{")]
        stats = [event["event_data"] for event in events if event["event"] == "playbook_on_stats"]
        artifacts = stats[-1]["artifact_data"] if stats else {}
        return Ended(run.returncode, run.stdout + run.stderr, artifacts)
