"""The whole set-up: make what is wanted, then remove what the role made and is not."""

from __future__ import annotations

from collections.abc import Callable

from . import reviews
from .api import Json
from .gates import GatedWorkflow
from .objects import Object, Objects
from .settings import FOR_GATES, Settings
from .shared import ANNOTATION, Shared

OF_THE_ORGANIZATION = ("inventories", "projects", "execution_environments", "credentials")
# The field by which a job template uses an object of each kind.
USES = {
    "inventories": "inventory",
    "projects": "project",
    "execution_environments": "execution_environment",
    "credentials": "credentials",
    "instance_groups": "instance_groups",
}


class Setup:
    def __init__(self, objects: Objects, settings: Settings, warn: Callable[[str], None]) -> None:
        self.objects, self.settings, self.warn = objects, settings, warn
        self.shared = Shared(objects, settings, warn)
        self.ungated: set[str] = set()

    def run(self) -> list[Json]:
        """Returns the webhooks."""
        shared, is_present = self.shared, self.settings.state == "present"
        webhooks = []
        if is_present:
            workflows = [GatedWorkflow(shared, gated) for gated in self.settings.gated_templates]
            shared.ensure()
            webhooks = reviews.ensure(shared)
            for workflow in workflows:
                workflow.ensure()
        # A workflow goes before its gate, so that it never launches an ungated job.
        for it in [*self.unwanted("workflow_job_templates"), *self.unwanted("job_templates")]:
            self.objects.delete(it)
        for gate in self.unwanted("credentials", credential_type=shared.types["gate"].id):
            self.ungate(gate)
        # A credential that is no longer listed stays, since its secret may be nowhere else.
        for endpoint in ("inventories",) if is_present else OF_THE_ORGANIZATION:
            for it in self.unwanted(endpoint):
                self.delete_unless_used(it)
        is_our_group = ANNOTATION in str(shared.group.fields.get("pod_spec_override"))
        if is_our_group and shared.group.path not in self.objects.wanted:
            self.delete_unless_used(shared.group)
        # Credential types belong to no organisation, so they stay while another is set up.
        projects = self.objects.all("projects", name=shared.project.label)
        is_shared = any(it.is_ours and it.id != shared.project.id for it in projects)
        for kind in () if is_present or is_shared else shared.types.values():
            if kind.is_ours and not self.objects.all("credentials", credential_type=kind.id):
                self.objects.delete(kind)
        return webhooks

    def unwanted(self, endpoint: str, **query: object) -> list[Object]:
        found = self.objects.all(endpoint, organization=self.shared.organization, **query)
        return [it for it in found if it.is_ours and it.path not in self.objects.wanted]

    def ungate(self, gate: Object) -> None:
        for template in self.objects.all("job_templates", credentials=gate.id):
            # In check mode, a template that is getting a new gate still has this one.
            if template.path in self.objects.wanted:
                continue
            self.warn(f"The {template} is no longer gated, and runs without approval.")
            for kind in (*FOR_GATES, "ca"):
                self.objects.link(template, "credentials", self.shared.credentials[kind], False)
            self.ungated.add(template.path)
        self.objects.delete(gate)

    def delete_unless_used(self, it: Object) -> None:
        users = self.objects.all("job_templates", **{USES[it.endpoint]: it.id})
        # In check mode, the templates that would have let go of it still have it.
        is_gates = it.path in [self.shared.credentials[kind].path for kind in (*FOR_GATES, "ca")]

        def lets_go(user: Object) -> bool:
            is_here = user.fields.get("organization") == self.shared.organization
            return (user.is_ours and is_here) or (is_gates and user.path in self.ungated)

        users = [user for user in users if not lets_go(user)]
        if users:
            self.warn(f"The {it} stays, since the {users[0]} uses it.")
        else:
            self.objects.delete(it)
