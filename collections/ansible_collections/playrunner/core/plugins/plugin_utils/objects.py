"""Brings the controller's objects to a wanted state, or in check mode only says what that takes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import yaml

from .api import Api, Json, SetupError

# Among a template's variables: what the role set last time, so that it can take that away again
# and leave an administrator's additions.
RECORD = "playrunner_managed"
NODES = "workflow_job_template_nodes"
# Fields that hold a mapping as text.
TEXTS = ("extra_vars", "variables", "pod_spec_override")


def mark(name: str) -> str:
    """Ends a description. It has the name, since a copy of an object keeps its description."""
    return f"The role playrunner.core.controller manages it as {name}."


def mapping(text: object) -> Json:
    """Variables, as the API gives them."""
    loaded = yaml.safe_load(text) if isinstance(text, str) else text
    return dict(loaded) if isinstance(loaded, Mapping) else {}


@dataclass
class Object:
    """One object. It has no id until it is created, and a negative one if check mode would."""

    endpoint: str
    label: str
    fields: Json = field(default_factory=dict)

    @property
    def id(self) -> int | None:
        return self.fields.get("id")

    @property
    def exists(self) -> bool:
        return (self.id or 0) > 0

    @property
    def path(self) -> str:
        return f"{self.endpoint}/{self.id}"

    @property
    def is_ours(self) -> bool:
        return str(self.fields.get("description")).endswith(mark(self.label))

    def __str__(self) -> str:
        kind = self.endpoint.replace("ies", "y").removesuffix("s").replace("_", " ")
        return f"{kind} '{self.label}'"

    def recorded(self, what: str) -> list[str]:
        return list(mapping(mapping(self.fields.get("extra_vars")).get(RECORD)).get(what, []))

    def variables_with(self, ours: Json, **record: Iterable[str]) -> Json:
        """Its variables, with `ours` in place of those that the role set before."""
        stale = {RECORD, *self.recorded("variables")}
        kept = {k: v for k, v in mapping(self.fields.get("extra_vars")).items() if k not in stale}
        lists = {what: sorted(names) for what, names in {"variables": ours, **record}.items()}
        lists = {what: names for what, names in lists.items() if names}
        return kept | ours | ({RECORD: lists} if lists else {})


class Objects:
    def __init__(self, api: Api, changes: list[str], check: bool) -> None:
        self.api, self.changes, self.check = api, changes, check
        self.wanted: set[str] = set()
        self.deleted: set[str] = set()

    def all(self, endpoint: str, **query: object) -> list[Object]:
        if any(it is None or (isinstance(it, int) and it < 0) for it in query.values()):
            return []
        found = [
            Object(endpoint, it.get("name") or it.get("identifier") or it["username"], it)
            for it in self.api.pages(endpoint, **query)
            if not it.get("pending_deletion")
        ]
        return [it for it in found if it.path not in self.deleted]

    def find(self, endpoint: str, label: str, **key: object) -> Object:
        """The object with these fields, or else one that is yet to be created with them."""
        found = self.all(endpoint, **key)
        if len(found) > 1:
            raise SetupError(f"The controller has more than one {found[0]}. Rename the others.")
        return found[0] if found else Object(endpoint, label, dict(key))

    def named(self, endpoint: str, name: str, **key: object) -> Object:
        return self.find(endpoint, name, name=name, **key)

    def existing(self, endpoint: str, label: str, **key: object) -> Object:
        found = self.find(endpoint, label, **key)
        if found.id is None:
            raise SetupError(f"The controller has no {found}.")
        return found

    def write(self, change: str, method: str, path: str, body: Json | None = None) -> Json:
        answer = {} if self.check else self.api.call(method, f"{path}/", body)
        self.changes.append(change)
        return answer

    def ensure(self, it: Object, about: str | None = None, **fields: Any) -> Object:
        """Creates or updates it. `about` begins a description that marks it as the role's."""
        if about is not None:
            fields["description"] = f"{about} {mark(it.label)}"
        changed = {
            name: yaml.safe_dump(value, sort_keys=False) if name in TEXTS else value
            for name, value in fields.items()
            if value != (mapping(it.fields.get(name)) if name in TEXTS else it.fields.get(name))
        }
        if it.id is None:
            answer = self.write(f"create {it}", "POST", it.endpoint, it.fields | changed)
            answer.setdefault("id", -len(self.changes))
        elif changed:
            answer = self.write(f"update {it}: {', '.join(changed)}", "PATCH", it.path, changed)
        else:
            answer = {}
        self.wanted.add((done := Object(it.endpoint, it.label, it.fields | changed | answer)).path)
        return done

    def delete(self, it: Object) -> None:
        if it.id is not None:
            self.write(f"delete {it}", "DELETE", it.path)
            self.deleted.add(it.path)

    def related(self, it: Object, relation: str) -> list[Json]:
        return self.api.pages(f"{it.path}/{relation}") if it.exists else []

    def link(self, it: Object, relation: str, other: Object, wanted: bool = True) -> None:
        is_linked = other.id in [each["id"] for each in self.related(it, relation)]
        path, place = f"{it.path}/{relation}", f"the {relation.replace('_', ' ')} of {it}"
        if wanted and not is_linked:
            self.write(f"add '{other.label}' to {place}", "POST", path, {"id": other.id})
        elif is_linked and not wanted:
            body = {"id": other.id, "disassociate": True}
            self.write(f"remove '{other.label}' from {place}", "POST", path, body)

    def questions(self, it: Object) -> list[Json]:
        survey = self.api.call("GET", f"{it.path}/survey_spec/") if it.exists else {}
        return list(survey.get("spec", []))

    def ask(self, it: Object, ours: list[Json], stale: Iterable[str] = ()) -> None:
        """Gives its survey our questions, and keeps any other that is not `stale`."""
        replaced = {*stale, *(question["variable"] for question in ours)}
        before = self.questions(it)
        after = ours + [question for question in before if question["variable"] not in replaced]
        change, path = f"update the survey of {it}", f"{it.path}/survey_spec"
        if before and not after:
            self.write(change, "DELETE", path)
        elif after != before:
            self.write(change, "POST", path, {"name": "", "description": "", "spec": after})

    def node(self, workflow: Object, identifier: str, **fields: Any) -> Object:
        key = {"workflow_job_template": workflow.id, "identifier": identifier}
        return self.ensure(self.find(NODES, identifier, **key), **fields)
