"""Launches a stand-in controller's templates and workflows as AWX 24.6.1 does, with real jobs.

| Here | In AWX |
|---|---|
| `accepted` | `SurveyJobTemplateMixin._accept_or_ignore_variables` |
| `Scheduler.workflow` | `WorkflowDAG`, and `WorkflowJobNode.get_job_kwargs` |
| `Scheduler.template` | `JobTemplate.create_unified_job`, `Inventory.get_sliced_hosts` |
| `effective_artifacts` | `WorkflowJob.get_effective_artifacts` |
| `inject` | `CredentialType.inject_credential` |
"""

import shutil
from types import SimpleNamespace

import yaml

from support import tools
from support.binary import BINARY
from support.ee_controller import LINKS, NODES
from support.jobs_controller import Job, inventory_script, library, unsafe


def inject(kind, inputs, directory):
    """A credential's part of a job in `directory`: its environment, files and command line."""
    library()  # Its environment has Jinja.
    from jinja2.sandbox import ImmutableSandboxedEnvironment

    files, paths, name = {}, SimpleNamespace(), f"env/credential-{kind['id']}"
    scope = {it["id"]: False for it in kind["inputs"]["fields"] if it["type"] == "boolean"}
    scope |= {key: value for key, value in inputs.items() if value}
    scope["tower"] = SimpleNamespace(filename=paths)

    def render(part):
        templates = kind["injectors"].get(part, {}).items()
        jinja = ImmutableSandboxedEnvironment()
        return {key: jinja.from_string(text).render(**scope) for key, text in templates}

    for key, text in render("file").items():
        files[f"{name}-{key}"] = text
        setattr(paths, key.split(".")[1], f"{directory}/{name}-{key}")
    if variables := render("extra_vars"):
        files[name] = unsafe(variables)
    return render("env"), files, f" -e @{directory}/{name}" if variables else ""


def variables_of(it, field="extra_vars"):
    return yaml.safe_load(it.get(field) or "{}")


def effective_artifacts(job):
    """Slices are merged by name, the last to finish winning. A cancelled one gives nothing."""
    if "slices" not in job:
        return job.get("artifacts", {})
    ended = [it for it in job["slices"] if it["status"] in ("successful", "failed")]
    return {name: value for it in ended for name, value in it["artifacts"].items()}


class Scheduler:
    """`files` are in every project. Script `answer(approval)` and `is_lost(template, slice)`."""

    def __init__(self, controller, scratch, environment, files=None):
        self.controller, self.scratch, self.files = controller, scratch, files or {}
        self.environment = {name: str(value) for name, value in environment.items()}
        self.environment["PATH"] = f"{BINARY.parent}:{tools.ansible()}:{environment['PATH']}"
        self.worker = [BINARY, "worker"]
        self.answer = lambda approval: "approver"
        self.is_lost = lambda template, slice: False

    def accepted(self, template, variables):
        """The template's variables, its survey's defaults, and what it lets a launcher give."""
        survey = self.controller.surveys.get(template["id"], {}).get("spec", [])
        survey = survey if template.get("survey_enabled") else []
        defaults = {it["variable"]: it["default"] for it in survey if it.get("default")}
        asked = (
            variables
            if template.get("ask_variables_on_launch")
            else [it["variable"] for it in survey]
        )
        given = {name: value for name, value in variables.items() if name in asked}
        return variables_of(template) | defaults | given

    def launch(self, name, **variables):
        """A launch by the user `launcher`."""
        workflows = self.controller.all("workflow_job_templates", name=name)
        template = workflows[0] if workflows else self.controller.get("job_templates", name)
        survey = self.controller.surveys.get(template["id"], {}).get("spec", [])
        assert all(it["variable"] in variables for it in survey if it["required"]), "value missing"
        start = self.workflow if workflows else self.template
        return start(template, self.accepted(template, variables))

    def workflow(self, template, variables):
        """The run. Its `jobs` are by the nodes' identifiers."""
        controller = self.controller
        run = controller.create("workflow_jobs", workflow_job_template=template["id"])
        run |= {"status": "running", "jobs": {}}
        sources = controller.all(NODES, workflow_job_template=template["id"])
        nodes = {it["id"]: self.node(run) for it in sources}
        for source in sources:
            for link in LINKS:
                children = controller.related(source, link)
                nodes[source["id"]][link] = [nodes[child["id"]]["id"] for child in children]
        linked = [
            child for it in sources for link in LINKS for child in controller.related(it, link)
        ]
        waiting, has_failed = [(it, {}) for it in sources if it not in linked], False
        while waiting:
            source, artifacts = waiting.pop(0)
            node, what = nodes[source["id"]], controller.objects[source["unified_job_template"]]
            if what["endpoint"] == "workflow_approval_templates":
                job = self.approval(what, run, node)
            else:
                given = self.accepted(what, {}) | artifacts | variables
                job = self.template(what, given, run, node, source.get("job_slice_count"))
            run["jobs"][source["identifier"]] = job
            link = "success_nodes" if job["status"] == "successful" else "failure_nodes"
            children = controller.related(source, link) + controller.related(source, "always_nodes")
            has_failed |= job["status"] != "successful" and not children
            waiting += [(child, artifacts | effective_artifacts(job)) for child in children]
        run["status"] = "failed" if has_failed else "successful"
        return run

    def node(self, run):
        node = self.controller.create("workflow_job_nodes", **{link: [] for link in LINKS})
        self.controller.links[run["id"], "workflow_nodes"].append(node["id"])
        return node

    def spawn(self, kind, run, node, **fields):
        job = self.controller.create(f"{kind}s", status="running", **fields)
        if run:
            job["summary_fields"]["source_workflow_job"] = {"id": run["id"]}
            node["summary_fields"]["job"] = {"id": job["id"], "type": kind}
        return job

    def approval(self, template, run, node):
        """`answer` gives who approves, or `!NAME` for who denies, or None for a timeout."""
        approval = self.spawn("workflow_approval", run, node, name=template["name"])
        user = self.answer(approval)
        approval["status"] = "successful" if user and user[0] != "!" else "failed"
        approval["timed_out"] = user is None
        if user:
            approval["summary_fields"]["approved_or_denied_by"] = {"username": user.lstrip("!")}
        return approval

    def template(self, template, variables, run=None, node=None, slices=None):
        hosts = self.controller.all("hosts", inventory=template["inventory"])
        count = min(slices or template.get("job_slice_count", 1), len(hosts))
        if count < 2:
            return self.job(template, variables, hosts, run, node)
        whole = self.spawn("workflow_job", run, node, is_sliced_job=True)
        nodes = [self.node(whole) for _ in range(count)]
        whole["slices"] = [
            self.job(template, variables, hosts[index::count], whole, nodes[index], index + 1)
            for index in range(count)
        ]
        succeeded = all(it["status"] == "successful" for it in whole["slices"])
        whole["status"] = "successful" if succeeded else "failed"
        return whole

    def relaunch(self, job):
        """The same variables and slice, in no workflow."""
        template, variables, hosts = job["launch"]
        return self.job(template, variables, hosts, slice=job["job_slice_number"])

    def job(self, template, variables, hosts, run=None, node=None, slice=0):
        job = self.spawn("job", run, node, job_slice_number=slice, artifacts={}, text="")
        job["launch"] = (template, variables, hosts)
        if self.is_lost(template["name"], slice):
            job["status"] = "canceled"
            return job
        directory, runner = (self.scratch / f"{name}_{job['id']}" for name in ("awx", "runner"))
        env = {"JOB_ID": str(job["id"]), "AWX_HOST": self.controller.url}
        hostvars = {host["name"]: variables_of(host, "variables") for host in hosts}
        files, cmdline = {"inventory/hosts": inventory_script(hostvars), **self.files}, ""
        for credential in self.controller.related(template, "credentials"):
            kind = self.controller.objects[credential["credential_type"]]
            more_env, more_files, options = inject(kind, credential["inputs"], runner)
            env, files, cmdline = env | more_env, files | more_files, cmdline + options
        name = template["playbook"]
        playbook = self.files.get(f"project/{name}") or (tools.ROOT / name).read_text()
        variables = variables | {"awx_job_id": job["id"], "awx_user_name": "launcher"}
        launch = Job(directory, variables, env, playbook=playbook, files=files, cmdline=cmdline)
        result = launch.run([*self.worker, f"--private-data-dir={runner}"], self.environment)
        shutil.rmtree(runner)
        given = [event.get("event_data", {}).get("artifact_data") for event in result.events]
        job["artifacts"] = [{}, *filter(None, given)][-1]
        job["status"] = result.status
        job["text"] = result.text + result.statuses[-1].get("result_traceback", "")
        return job
