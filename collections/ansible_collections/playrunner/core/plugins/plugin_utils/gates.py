"""A workflow with approvals around an existing job template.

    Run 1 --fails--> Held 1 --succeeds--> Approval 1 --always--> Run 2 --fails--> Held 2 ...

A held job counts as failed, so each `Held` job asks the controller whether it was held. No link
leaves a `Held` job that fails, which is what fails the workflow.
"""

from __future__ import annotations

import re

from .api import Json, SetupError
from .objects import NODES, Object
from .settings import FOR_GATES, Gated, require
from .shared import Shared

OUR_NODES = re.compile(r"(Run|Held|Approval) \d+")
# With either prompt, a launcher could swap the gate for something of their own.
UNSAFE_PROMPTS = {
    "ask_credential_on_launch": "credentials",
    "ask_execution_environment_on_launch": "an execution environment",
}


class GatedWorkflow:
    def __init__(self, shared: Shared, gated: Gated) -> None:
        """Checks that the template can be gated, and changes nothing."""
        self.shared, self.objects, self.gated = shared, shared.objects, gated
        name, existing = gated.template, shared.objects.existing
        self.template = existing("job_templates", name, name=name, organization=shared.organization)
        for prompt, what in UNSAFE_PROMPTS.items():
            require(
                not self.template.fields.get(prompt),
                f"The {self.template} prompts for {what}, with which a launcher could drop the "
                "gate. Turn that prompt off.",
            )
        self.environment: Object | None = None
        if other := gated.execution_environment:
            self.environment = existing("execution_environments", other, name=other)
        elif self.template.fields.get("execution_environment") not in (None, shared.environment.id):
            raise SetupError(
                f"The {self.template} has an execution environment of its own, and a gate needs "
                "one with playrunner. Name one as its execution_environment."
            )
        for kind in FOR_GATES:
            require(
                kind in shared.settings.credentials or shared.credentials[kind].id,
                f"A gated template needs playrunner_credentials.{kind}.",
            )
        self.approvers = [
            *(f"users/{user}" for user in gated.approver_users),
            *(f"teams/{team}" for team in gated.approver_teams),
        ]
        for approver in self.approvers:
            require(self.find(approver).id, f"The controller has no {self.find(approver)}.")

    def find(self, approver: str) -> Object:
        endpoint, name = approver.split("/", 1)
        if endpoint == "users":
            return self.objects.find(endpoint, name, username=name)
        return self.shared.named(endpoint, name)

    def ensure(self) -> None:
        shared, objects, gated, template = self.shared, self.objects, self.gated, self.template
        held = shared.template(
            f"{gated.template}: what is held",
            "Tells the approver which task waits.",
            {},
            playbook=shared.settings.held_playbook,
        )
        survey = self.questions()
        before = shared.named("workflow_job_templates", f"{gated.template} with approvals")
        asked = [question["variable"] for question in survey]
        has_own = {it["variable"] for it in objects.questions(before)} - {
            *before.recorded("questions")
        }
        workflow = objects.ensure(
            before,
            f"Runs {gated.template}, and asks for approval at each gate.",
            extra_vars=before.variables_with({}, questions=asked, approvers=self.approvers),
            ask_inventory_on_launch=bool(template.fields.get("ask_inventory_on_launch")),
            ask_limit_on_launch=bool(template.fields.get("ask_limit_on_launch")),
            # Otherwise one forgotten approval would hold up every later run.
            **({"allow_simultaneous": True} if template.fields.get("allow_simultaneous") else {}),
            **({"survey_enabled": bool(survey)} if survey or not has_own else {}),
        )
        objects.ask(workflow, survey, stale=before.recorded("questions"))

        # The template is gated before the workflow has a node that could launch it.
        environment = self.environment or shared.environment
        objects.ensure(template, execution_environment=environment.id)
        inputs = {"workflow": workflow.id, "gates": "\n".join(gated.gates)}
        inputs |= {"journal_dir": gated.journal_dir, "on_denial": gated.on_denial}
        gate = shared.ensure_credential("gate", f"playrunner gate of {gated.template}", inputs)
        for other in objects.related(template, "credentials"):
            # As when the template was copied from a gated one, or renamed.
            if other["credential_type"] == shared.types["gate"].id and other["id"] != gate.id:
                stale = Object("credentials", other["name"], other)
                objects.link(template, "credentials", stale, wanted=False)
        objects.link(template, "credentials", gate)
        has_ca = "ca" in shared.settings.credentials or shared.credentials["ca"].id
        for kind in ("controller", "ca") if has_ca else ("controller",):
            shared.attach(template, kind)
            shared.attach(held, kind)
        shared.attach(template, "journal")

        self.ensure_nodes(workflow, held)
        known = dict.fromkeys([*self.approvers, *before.recorded("approvers")])
        for approver in known:
            self.allow(workflow, "approval_role", approver)
            self.allow(held, "read_role", approver)
        for endpoint, name in (("users", "username"), ("teams", "name")):
            for member in objects.related(role_on(workflow, "approval_role"), endpoint):
                if f"{endpoint}/{member[name]}" not in known:
                    shared.warn(f"'{member[name]}' is not listed, but may approve the {workflow}.")

    def questions(self) -> list[Json]:
        """The template's. AWX hides a password's default, which the template applies itself as
        long as the workflow passes no value, not even an empty one."""
        if not self.template.fields.get("survey_enabled"):
            return []
        return [
            {key: value for key, value in it.items() if key != "default"} | {"required": False}
            if it["type"] == "password" and it.get("default")
            else it
            for it in self.objects.questions(self.template)
        ]

    def ensure_nodes(self, workflow: Object, held: Object) -> None:
        objects, approval = self.objects, None
        for number in range(1, self.gated.approvals + 2):
            run = objects.node(workflow, f"Run {number}", unified_job_template=self.template.id)
            check = objects.node(workflow, f"Held {number}", unified_job_template=held.id)
            if approval:
                objects.link(approval, "always_nodes", run)
            objects.link(run, "failure_nodes", check)
            if number <= self.gated.approvals:
                approval = self.ensure_approval(workflow, number)
                objects.link(check, "success_nodes", approval)
        for node in objects.all(NODES, workflow_job_template=workflow.id):
            if OUR_NODES.fullmatch(node.label) and node.path not in objects.wanted:
                objects.delete(node)

    def ensure_approval(self, workflow: Object, number: int) -> Object:
        objects, gated = self.objects, self.gated
        node = objects.node(workflow, f"Approval {number}")
        fields: Json = {
            "name": f"{gated.template}, gate {number}: {', '.join(gated.gates)}"[:512],
            "description": f"The job 'Held {number}' of this workflow names the task that waits, "
            "and its hosts. Read it before you answer.",
            "timeout": gated.timeout,
        }
        if template := node.fields.get("unified_job_template"):
            found = objects.api.call("GET", f"workflow_approval_templates/{template}/")
            objects.ensure(Object("workflow_approval_templates", found["name"], found), **fields)
        else:
            path = f"{node.path}/create_approval_template"
            objects.write(f"create the approval of {node}", "POST", path, fields)
        return node

    def allow(self, it: Object, role: str, approver: str) -> None:
        """Gives an approver the role, or takes it from one who no longer is."""
        member, wanted = self.find(approver), approver in self.approvers
        self.objects.link(role_on(it, role), member.endpoint, member, wanted)


def role_on(it: Object, role: str) -> Object:
    roles = it.fields.get("summary_fields", {}).get("object_roles", {})
    return Object("roles", f"{role.removesuffix('_role')} on {it.label}", roles.get(role, {}))
