"""The templates that review, answer webhooks and fix, and the workflow that sweeps."""

from __future__ import annotations

from typing import Any

from .api import Json
from .objects import Object, mapping
from .settings import FOR_GATES, clash
from .shared import Shared

SCHEDULE = "Nightly code review"
ALWAYS_ASKED = ("post_results", "review_max_cost_usd", "review_extra_notes")


def ensure(shared: Shared) -> list[Json]:
    """Returns what the forge's administrator needs to know of each webhook."""
    objects = shared.objects
    review = reviewer(
        shared,
        "Code review",
        "Reviews pull requests.",
        {},
        inventory=shards(shared).id,
        ask_job_slice_count_on_launch=True,
        survey_enabled=True,
    )
    objects.ask(review, questions(shared, "review_targets", "review_orgs", "fail_on_regressions"))
    about = "Turns findings or a bug report into a tested patch."
    fix = reviewer(shared, "Code fix", about, {"review_fix": True}, survey_enabled=True)
    objects.ask(fix, questions(shared, "review_targets", "fix_issue"))
    sweep(shared, review)
    return [webhook(shared, service) for service in shared.settings.services()]


def questions(shared: Shared, *variables: str) -> list[Json]:
    asked = (*variables, *ALWAYS_ASKED)
    return [
        {"required": False, **it} for it in shared.settings.questions if it["variable"] in asked
    ]


def reviewer(shared: Shared, name: str, about: str, variables: Json, **fields: Any) -> Object:
    """A template with the administrator's variables and the credentials of a review."""
    settings = shared.settings
    if settings.timeout is not None:
        fields["timeout"] = int(settings.timeout)
    template = shared.template(name, about, settings.variables | variables, **fields)
    given = [kind for kind in settings.credentials if kind not in FOR_GATES]
    for kind, credential in shared.credentials.items():
        is_unwanted = credential.is_ours or any(clash(kind, other) for other in given)
        if given and kind not in (*given, *FOR_GATES) and is_unwanted:
            shared.objects.link(template, "credentials", credential, wanted=False)
    for kind in given:
        shared.attach(template, kind)
    if not given and not shared.objects.related(template, "credentials"):
        shared.warn(f"The {template} has no credential. Attach a model's and a forge's.")
    return template


def shards(shared: Shared) -> Object:
    """Named for its size, so that a new size never mixes with the shards of an old one."""
    objects, count = shared.objects, shared.settings.slices
    inventory = shared.named("inventories", f"playrunner shards ({count})")
    inventory = objects.ensure(inventory, "A placeholder host for each slice of a sweep.")
    for number in range(1, count + 1):
        host = objects.named("hosts", f"shard-{number}", inventory=inventory.id)
        variables = mapping(host.fields.get("variables")) | {"review_shard": f"{number}/{count}"}
        objects.ensure(host, variables=variables)
    return inventory


def webhook(shared: Shared, service: str) -> Json:
    name = f"Code review on {service} events"
    about = "Reviews each push to a pull request, and answers comments."
    template = reviewer(shared, name, about, {"post_results": True}, webhook_service=service)
    base = f"{shared.objects.api.root}job_templates/{template.id if template.exists else 'ID'}"
    key = f"On the page of the template '{name}', or at {base}/webhook_key/"
    return {"url": f"{base}/{service}/", "key": key}


def sweep(shared: Shared, review: Object) -> None:
    objects, settings = shared.objects, shared.settings
    about = "Joins the slices of a sweep into one verdict."
    fold = shared.template("Code review verdict", about, {"review_fold": True})
    workflow = objects.ensure(
        shared.named("workflow_job_templates", "Code review sweep"),
        "Reviews every open pull request of whole organisations.",
        survey_enabled=True,
    )
    answers = {
        "review_orgs": "\n".join(settings.orgs),
        "post_results": "yes" if settings.post_nightly else "no",
    }
    survey = questions(shared, "review_orgs", "fail_on_regressions")
    for question in survey:
        if question["variable"] in answers:
            # AWX asks for a required answer even if it has a default.
            default = answers[question["variable"]]
            question |= {"required": not default, "default": default}
    objects.ask(workflow, survey)
    slices = objects.node(
        workflow, "Slices", unified_job_template=review.id, job_slice_count=settings.slices
    )
    verdict = objects.node(workflow, "Verdict", unified_job_template=fold.id)
    objects.link(slices, "always_nodes", verdict)

    schedule = objects.named("schedules", SCHEDULE, unified_job_template=workflow.id)
    # Both would sweep each night, so one that launches the template itself moves to the workflow.
    unfolded = objects.named("schedules", SCHEDULE, unified_job_template=review.id)
    if settings.orgs:
        before = schedule if schedule.id else unfolded
        objects.ensure(
            schedule,
            rrule=settings.rrule,
            enabled=before.fields.get("enabled", True),
            extra_data=mapping(before.fields.get("extra_data")) | answers,
        )
    else:
        objects.delete(schedule)
    objects.delete(unfolded)
