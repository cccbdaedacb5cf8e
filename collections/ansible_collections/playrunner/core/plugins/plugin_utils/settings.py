"""The role's variables, and the checks that its argument spec cannot express."""

from __future__ import annotations

import difflib
from collections.abc import Iterable
from dataclasses import dataclass, field, fields

from ansible.module_utils.common.validation import check_type_bool, check_type_list

from .api import Json, SetupError

MODELS = ("model", "azure", "vertex", "bedrock", "agent")
FORGES = ("github", "gitlab", "gitea", "state")
FOR_GATES = ("journal", "controller")
SHORTEST_JOURNAL_KEY = 32


def clash(one: str, other: str) -> bool:
    """Whether credentials of these two types set the same variables."""
    pair = {one, other}
    return len(pair) == 2 and (pair <= {*MODELS} or ("forge" in pair and bool(pair & {*FORGES})))


def require(condition: object, advice: str) -> None:
    if not condition:
        raise SetupError(advice)


@dataclass
class Gated:
    template: str
    gates: list[str]
    journal_dir: str
    approvals: int = 3
    timeout: int = 0
    on_denial: str = "abort"
    approver_users: list[str] = field(default_factory=list)
    approver_teams: list[str] = field(default_factory=list)
    execution_environment: str = ""

    def __post_init__(self) -> None:
        # The argument spec accepts what it could convert, and converts nothing.
        self.approvals, self.timeout = int(self.approvals), int(self.timeout)
        self.approver_users = check_type_list(self.approver_users)
        self.approver_teams = check_type_list(self.approver_teams)
        globs = [self.gates] if isinstance(self.gates, str) else self.gates
        self.gates = [str(glob).strip() for glob in globs if str(glob).strip()]
        require(self.gates, f"Name a task in the gates of '{self.template}'.")
        require(self.approvals > 0, f"The approvals of '{self.template}' must be 1 or more.")
        require(
            self.journal_dir.startswith("/"),
            f"The journal_dir of '{self.template}' must be an absolute path.",
        )


@dataclass
class Settings:
    state: str
    organization: str
    image: str
    project_url: str
    playbook: str
    held_playbook: str
    credentials: dict[str, Json]
    variables: Json
    orgs: list[str]
    post_nightly: bool
    rrule: str
    slices: int
    namespace: str
    claim: str
    registry_credential: str
    project_credential: str
    cluster_credential: str
    gated_templates: list[Gated]
    credential_types: dict[str, Json]
    questions: list[Json]
    timeout: int | None = None
    webhooks: list[str] | None = None

    @classmethod
    def read(cls, arguments: Json) -> Settings:
        gated = [
            Gated(**{key: value for key, value in entry.items() if value is not None})
            for entry in arguments["gated_templates"]
        ]
        settings = cls(**{**arguments, "gated_templates": gated})
        settings.slices, settings.orgs = int(settings.slices), check_type_list(settings.orgs)
        settings.post_nightly = check_type_bool(settings.post_nightly)
        if settings.claim:
            settings.variables = {"review_output_base": "/reports", **settings.variables}
        if settings.state == "present":
            settings.check()
            settings.check_credentials()
        return settings

    def check(self) -> None:
        require(self.image and self.project_url, "Set playrunner_image and playrunner_project_url.")
        require(self.slices > 0, "playrunner_slices must be 1 or more.")
        require(self.namespace or not self.claim, "playrunner_claim needs playrunner_namespace.")
        require(
            not self.orgs or self.post_nightly or self.variables.get("review_output_base"),
            "The sweep would pay for every pull request again each night. Set "
            "playrunner_post_nightly, which keeps a review in its comment, or keep it on a volume, "
            "with playrunner_claim or with review_output_base in playrunner_variables.",
        )
        names = [gated.template for gated in self.gated_templates]
        require(len(names) == len(set(names)), "playrunner_gated_templates lists a template twice.")

    def check_credentials(self) -> None:
        kinds = [kind for kind in self.credential_types if kind != "gate"]
        for kind, inputs in self.credentials.items():
            place = f"playrunner_credentials.{kind}"
            require(kind in kinds, f"{place} is none of {', '.join(kinds)}.")
            schema = self.credential_types[kind]["inputs"]
            known = [each["id"] for each in schema["fields"]]
            is_known = isinstance(inputs, dict) and set(inputs) <= set(known)
            require(is_known, f"{place} takes {', '.join(known)}.")
            for name in schema.get("required", []):
                has_default = (kind, name) == ("controller", "url")
                require(inputs.get(name) or has_default, f"{place} needs {name}.")
            for other in self.credentials:
                require(not clash(kind, other), f"Give either {place} or {other}, and not both.")
        if journal := self.credentials.get("journal"):
            require(
                len(str(journal["key"]).strip()) >= SHORTEST_JOURNAL_KEY,
                f"The journal's key needs {SHORTEST_JOURNAL_KEY} characters or more.",
            )

    def services(self) -> list[str]:
        """Those whose webhooks get a template. Gitea signs its deliveries as GitHub does."""
        if self.webhooks is not None:
            return list(dict.fromkeys(check_type_list(self.webhooks)))
        forges = {*self.credentials, self.credentials.get("forge", {}).get("forge")}
        services = ["github"] if forges & {"github", "gitea"} or "gitlab" not in forges else []
        return services + (["gitlab"] if "gitlab" in forges else [])


def refuse_misspelt(variables: Iterable[str]) -> None:
    """An absent variable means "none", so a slip in its name could take every gate off."""
    known = [f"playrunner_{each.name}" for each in fields(Settings)]
    for name in sorted({*variables} - {*known}):
        for meant in difflib.get_close_matches(name, known, n=1, cutoff=0.92):
            raise SetupError(f"The role has no variable {name}. Did you mean {meant}?")
