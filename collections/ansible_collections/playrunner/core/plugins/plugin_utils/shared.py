"""What the templates share: the image, the project, credentials and the container group."""

from __future__ import annotations

import hashlib
import json
import time
from collections.abc import Callable
from typing import Any

from .api import Json, SetupError
from .objects import Object, Objects, mapping, mark
from .settings import Settings, require

SYNC_SECONDS = 600
ANNOTATION = "playrunner/managed"


class Shared:
    def __init__(self, objects: Objects, settings: Settings, warn: Callable[[str], None]) -> None:
        self.objects, self.settings, self.warn = objects, settings, warn
        name = settings.organization
        self.organization = objects.existing("organizations", name, name=name).id
        # No two execution environments share a name, even in different organisations.
        first = objects.named("execution_environments", "playrunner")
        is_taken = first.exists and first.fields["organization"] != self.organization
        own = self.named("execution_environments", f"playrunner ({name})")
        self.environment = own
        if not (is_taken or own.exists):
            self.environment = self.named("execution_environments", "playrunner")
        self.project = self.named("projects", "playrunner")
        self.inventory = self.named("inventories", "playrunner")
        self.group = objects.named("instance_groups", "playrunner")
        self.types = {
            kind: objects.named("credential_types", f"playrunner {kind}", kind="cloud")
            for kind in settings.credential_types
        }
        self.credentials = {
            kind: self.credential(kind, f"playrunner {kind}") for kind in self.types
        }

    def named(self, endpoint: str, name: str, **key: object) -> Object:
        return self.objects.named(endpoint, name, organization=self.organization, **key)

    def credential(self, kind: str, name: str) -> Object:
        return self.named("credentials", name, credential_type=self.types[kind].id)

    def ensure(self) -> None:
        objects, settings = self.objects, self.settings
        self.environment = objects.ensure(
            self.environment,
            "The image with playrunner.",
            image=settings.image,
            **self.using(settings.registry_credential),
        )
        self.ensure_project()
        # With no host that has a shard, a job need not ask Ansible for its variables.
        self.inventory = objects.ensure(self.inventory, "Empty, for jobs that run on localhost.")
        for kind, definition in settings.credential_types.items():
            self.types[kind] = objects.ensure(self.types[kind], "For playrunner.", **definition)
        for kind, inputs in settings.credentials.items():
            defaults = {"url": objects.api.root} if kind == "controller" else {}
            name = f"playrunner {kind}"
            self.credentials[kind] = self.ensure_credential(kind, name, defaults | inputs)
        if settings.namespace:
            self.group = objects.ensure(
                self.group,
                is_container_group=True,
                pod_spec_override=pod(
                    settings, mapping(self.group.fields.get("pod_spec_override"))
                ),
                **self.using(settings.cluster_credential),
            )

    def using(self, credential: str) -> Json:
        if not credential:
            return {}
        return {"credential": self.objects.existing("credentials", credential, name=credential).id}

    def ensure_project(self) -> None:
        """AWX accepts a template only once the project's checkout has its playbook."""
        objects, settings = self.objects, self.settings
        self.project = objects.ensure(
            self.project,
            "The playbooks that review.",
            scm_type="git",
            scm_url=settings.project_url,
            **self.using(settings.project_credential),
        )
        needed = {settings.playbook} | {settings.held_playbook for _ in settings.gated_templates}
        if not self.project.exists or needed <= self.playbooks():
            return
        objects.write(f"sync {self.project}", "POST", f"{self.project.path}/update", {})
        if not objects.check and (missing := needed - self.playbooks()):
            raise SetupError(
                f"The {self.project} has no {' or '.join(sorted(missing))}. Read its last sync's "
                "output, and check playrunner_project_url and the playbook's path."
            )

    def playbooks(self) -> set[str]:
        """Those of the project, once no sync is running."""
        api, deadline = self.objects.api, time.monotonic() + SYNC_SECONDS
        while api.call("GET", f"{self.project.path}/")["status"] in (
            "pending",
            "waiting",
            "running",
        ):
            if time.monotonic() > deadline:
                raise SetupError(f"The {self.project} is still syncing. Run the role again later.")
            time.sleep(1)
        return set(api.fetch("GET", f"{self.project.path}/playbooks/"))

    def ensure_credential(self, kind: str, name: str, given: Json) -> Object:
        """AWX never shows a secret again, so a short digest tells whether one has changed."""
        inputs = {
            k: v if isinstance(v, bool) else str(v) for k, v in given.items() if v is not None
        }
        digest = hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()[:8]
        credential, about = self.credential(kind, name), f"Version {digest}."
        if str(credential.fields.get("description")).startswith(about):
            shown = credential.fields["inputs"].items()
            credential.fields["inputs"] = {
                key: inputs.get(key) if value == "$encrypted$" else value for key, value in shown
            }
        return self.objects.ensure(credential, about, inputs=inputs)

    def template(self, name: str, about: str, variables: Json, **fields: Any) -> Object:
        """A job template that runs a playbook of the project in the image."""
        template = self.named("job_templates", name)
        usual = {
            "project": self.project.id,
            "playbook": self.settings.playbook,
            "inventory": self.inventory.id,
            "execution_environment": self.environment.id,
            "allow_simultaneous": True,
            "extra_vars": template.variables_with(variables),
        }
        template = self.objects.ensure(template, about, **usual | fields)
        self.objects.link(template, "instance_groups", self.group, bool(self.settings.namespace))
        return template

    def attach(self, template: Object, kind: str) -> None:
        """A template takes one credential of a type, so one that was attached by hand stays."""
        ours = self.credentials[kind]
        for other in self.objects.related(template, "credentials"):
            if other["credential_type"] == self.types[kind].id and other["id"] != ours.id:
                self.warn(f"The {template} keeps '{other['name']}' in place of '{ours.label}'.")
                return
        self.objects.link(template, "credentials", ours)


def pod(settings: Settings, before: Json) -> Json:
    """The container group's pod, with whatever an administrator added to it."""
    worker: Json = {
        # Receptor needs this name. AWX sets the image and the arguments.
        "name": "worker",
        "image": settings.image,
        "args": ["ansible-runner", "worker", "--private-data-dir=/runner"],
        # Keeps a proxy from closing the pod's log while a job is silent.
        "env": [{"name": "ANSIBLE_RUNNER_KEEPALIVE_SECONDS", "value": "30"}],
        "resources": {"requests": {"cpu": "250m", "memory": "256Mi"}},
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "runAsNonRoot": True,
            "capabilities": {"drop": ["ALL"]},
            "seccompProfile": {"type": "RuntimeDefault"},
        },
    }
    spec: Json = {"serviceAccountName": "default", "automountServiceAccountToken": False}
    whole: Json = {"apiVersion": "v1", "kind": "Pod", "spec": {**spec, "containers": [worker]}}
    whole = merged(whole, before)
    # A group has no description to bear the role's mark.
    metadata = {"namespace": settings.namespace, "annotations": {ANNOTATION: mark("playrunner")}}
    whole = merged(whole, {"metadata": metadata})
    spec = whole["spec"]
    workers = [each for each in spec["containers"] if each.get("name") == "worker"]
    require(workers, "The pod of the container group 'playrunner' needs a container named worker.")
    worker = workers[0]
    worker["image"] = settings.image
    volume = {"name": "reports", "persistentVolumeClaim": {"claimName": settings.claim}}
    mount = {"name": "reports", "mountPath": "/reports"}
    for holder, key, ours in ((spec, "volumes", volume), (worker, "volumeMounts", mount)):
        others = [each for each in holder.get(key, []) if each.get("name") != "reports"]
        holder[key] = ([ours] if settings.claim else []) + others
    return whole


def merged(under: Json, over: Json) -> Json:
    both = {
        key: merged(under[key], value)
        for key, value in over.items()
        if isinstance(value, dict) and isinstance(under.get(key), dict)
    }
    return under | over | both
