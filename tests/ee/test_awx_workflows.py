"""The role's workflows and webhook, launched as AWX launches them."""

import json
import shutil

import pytest

from support import tools
from support.binary import BINARY
from support.ee_controller import AUDITOR, NODES, Controller, set_up
from support.ee_scheduler import Scheduler, variables_of
from support.forge_events import payload
from support.forge_flaws import source, spotting
from support.forge_stand_in import GitHub
from support.jobs_controller import COLLECTIONS, REVIEW, Job

KEY = "k" * 32
PLAYBOOK = """\
- hosts: all
  gather_facts: false
  tasks:
    - name: Prepare
      raw: >-
        echo prepare {{ inventory_hostname }} $PLAYRUNNER_CONTROLLER_TOKEN >> EFFECTS;
        echo {{ awx_job_id }}; exit {{ rc | default(0) }}
    - block:
        - name: Migrate
          raw: echo migrate {{ inventory_hostname }} >> EFFECTS
          when: inventory_hostname == 'a'
      rescue:
        - raw: echo rescue {{ inventory_hostname }} >> EFFECTS
    - name: Deploy
      raw: echo deploy {{ inventory_hostname }} >> EFFECTS; echo {{ awx_job_id }}
"""
WORKFLOW = "Site with approvals"


@pytest.fixture
def controller():
    with Controller() as controller:
        yield controller


class Site(Scheduler):
    """The template `Site`, on the hosts a and b, gated by the role."""

    def __init__(self, controller, playrunner, scratch, slices=1, **gated):
        self.log, self.journals = scratch / "effects", scratch / "journals"
        self.log.touch()
        self.journals.mkdir()
        files = {"project/site.yml": PLAYBOOK.replace("EFFECTS", str(self.log))}
        super().__init__(controller, scratch, playrunner.env, files)
        inventory = controller.create("inventories", name="site")["id"]
        for host in "ab":
            controller.create(
                "hosts", name=host, inventory=inventory, variables="ansible_connection: local"
            )
        fields = {"playbook": "site.yml", "inventory": inventory, "job_slice_count": slices}
        controller.create(
            "job_templates", name="Site", organization=controller.organization, **fields
        )
        gated = {
            "template": "Site",
            "gates": ["Migrate"],
            "journal_dir": str(self.journals),
        } | gated
        credentials = {"journal": {"key": KEY}, "controller": {"token": AUDITOR}}
        variables = {"playrunner_gated_templates": [gated], "playrunner_credentials": credentials}
        set_up(controller, playrunner, variables)
        self.playrunner = playrunner

    @property
    def effects(self):
        return sorted(self.log.read_text().splitlines())

    def decisions(self):
        found = []
        for journal in sorted(self.journals.iterdir()):
            log = ["procedure", "log", journal, "--format", "json"]
            lines = self.playrunner(*log, env={"PLAYRUNNER_JOURNAL_KEY": KEY}).stdout.splitlines()
            entries = [it for it in map(json.loads, lines) if it["entry"] == "decided"]
            found += [(it["name"], it["decision"], it["actor"]) for it in entries]
        return found


@pytest.fixture
def site(controller, playrunner, tmp_path):
    return lambda **options: Site(controller, playrunner, tmp_path, **options)


PREPARED = ["prepare a", "prepare b"]
ALL = ["deploy a", "deploy b", "migrate a", *PREPARED]


def test_two_gates_ask_in_turn_and_no_relaunch_repeats_a_task(site):
    site, approvers, seen = site(gates=["Migrate", "Deploy"]), ["first", "second"], []
    site.answer = lambda approval: seen.append(site.effects) or approvers.pop(0)
    run = site.launch(WORKFLOW)
    jobs = run["jobs"]
    assert (run["status"], site.effects) == ("successful", ALL), jobs
    assert seen == [PREPARED, ["migrate a", *PREPARED]]
    assert site.decisions() == [("Migrate", "approve", "first"), ("Deploy", "approve", "second")]
    assert "held before the task: Migrate" in jobs["Held 1"]["text"]
    assert "task: Deploy" in jobs["Held 2"]["text"] and "batch: a, b" in jobs["Held 2"]["text"]
    assert "answer the workflow's approval" in jobs["Run 1"]["text"]
    assert str(site.journals) not in jobs["Run 1"]["text"]
    for node in ("Run 1", "Held 1", "Run 2", "Run 3"):
        again = site.relaunch(jobs[node])
        assert again["status"] == "failed" and "A new launch of the workflow" in again["text"]
    assert site.effects == ALL


def test_a_launcher_can_neither_drop_the_gate_nor_decide(site, controller):
    site = site()
    template = controller.get("job_templates", "Site")
    workflow = controller.get("workflow_job_templates", WORKFLOW)
    template["ask_variables_on_launch"] = workflow["ask_variables_on_launch"] = True
    assert "only its workflow" in site.launch("Site", playrunner_gate="")["text"]
    own = controller.create("workflow_job_templates", name="Mine")
    controller.create(
        NODES, identifier="1", workflow_job_template=own["id"], unified_job_template=template["id"]
    )
    assert "only its workflow" in site.launch("Mine")["jobs"]["1"]["text"]
    decided = site.launch(WORKFLOW, playrunner_decision="approve")
    assert "only the workflow's approval decides" in decided["jobs"]["Run 1"]["text"]
    assert (decided["status"], site.effects) == ("failed", [])

    site.answer = lambda approval: "!first"
    forged = {"task": "Harmless", "path": "", "action": "", "hosts": []}
    run = site.launch(WORKFLOW, playrunner_gate="", playrunner_pending=forged)
    assert "task: Migrate" in run["jobs"]["Held 1"]["text"]
    assert (run["status"], site.effects) == ("failed", PREPARED)
    assert site.decisions() == [("Migrate", "abort", "first")]
    assert "was denied by first" in run["jobs"]["Held 2"]["text"]


def test_an_ansible_that_would_ignore_the_gate_runs_no_task(site):
    site = site()
    site.worker = [tools.ansible() / "ansible-runner", "worker"]
    job = site.launch("Site")
    assert (job["status"], site.effects) == ("failed", [])
    assert "needs_the_playrunner_execution_environment" in job["text"]


def test_a_rescued_timeout_still_fails_the_workflow(site):
    site = site(on_denial="deny")
    site.answer = lambda approval: None
    run = site.launch(WORKFLOW)
    assert run["status"] == "failed" and "timed out" in run["jobs"]["Held 2"]["text"]
    assert site.effects == ["deploy a", "deploy b", *PREPARED, "rescue a"]
    assert site.decisions() == [("Migrate", "deny", "the controller")]


def test_only_a_held_job_asks(site, controller):
    site = site()
    controller.get("job_templates", "Site")["extra_vars"] = "rc: 1"
    run = site.launch(WORKFLOW)
    assert (run["status"], list(run["jobs"])) == ("failed", ["Run 1", "Held 1"])
    assert "not at a gate" in run["jobs"]["Held 1"]["text"]


def test_a_gate_past_the_last_approval_fails_the_workflow(site):
    site = site(gates=["Migrate", "Deploy"], approvals=1)
    run = site.launch(WORKFLOW)
    assert (run["status"], site.effects) == ("failed", ["migrate a", *PREPARED])
    assert "Raise its `approvals`" in run["jobs"]["Held 2"]["text"]


def test_a_slice_that_was_never_held_runs_once(site):
    site = site(slices=2)
    run = site.launch(WORKFLOW)
    assert (run["status"], site.effects) == ("successful", ALL)
    shown = run["jobs"]["Held 1"]["text"]
    assert "(slice 1) is held" in shown and "(slice 2) has finished" in shown


def test_nobody_is_asked_when_a_slice_is_lost(site):
    site = site(slices=2)
    site.is_lost = lambda template, slice: slice == 2
    run = site.launch(WORKFLOW)
    assert (run["status"], site.effects) == ("failed", ["prepare a"])
    assert "(slice 2) ended as canceled" in run["jobs"]["Held 1"]["text"]


def test_a_lost_journal_volume_or_key_starts_nothing_anew(site, controller):
    site = site()
    site.answer = lambda approval: shutil.rmtree(next(site.journals.iterdir())) or "first"
    run = site.launch(WORKFLOW)
    assert run["status"] == "failed" and "all jobs share" in run["jobs"]["Run 2"]["text"]
    site.journals.rmdir()
    assert "Mount it" in site.launch("Site")["text"]
    site.journals.mkdir()
    controller.get("credentials", "playrunner controller")["inputs"]["token"] = "revoked"
    assert "needs a token that can read" in site.launch("Site")["text"]
    controller.delete(controller.get("credentials", "playrunner journal"))
    assert "PLAYRUNNER_JOURNAL_KEY from a credential" in site.launch("Site")["text"]
    assert site.effects == PREPARED


@pytest.fixture
def reviews(controller, playrunner, model, tmp_path):
    """By their names, the two repositories are in different shards of two."""
    with GitHub(tmp_path / "forge") as github:
        model.answer = spotting()
        scheduler = Scheduler(controller, tmp_path, playrunner.env | github.env)
        flaws = {"api": {"race": 12}, "app": {"above": 1}}
        scheduler.pulls = [
            github.project(f"example/{name}", source()).pull(source(**flaw))
            for name, flaw in flaws.items()
        ]
        variables = {"playrunner_slices": 2, "playrunner_variables": {"use_sandbox": False}}
        variables |= {"playrunner_orgs": [f"{github.url}/example"], "playrunner_post_nightly": True}
        set_up(controller, playrunner, variables)
        yield scheduler


def test_the_sweep_ends_in_one_verdict_with_links(reviews):
    run = reviews.launch("Code review sweep")
    assert [
        len(it["artifacts"]["plaibook_ci"]["targets"]) for it in run["jobs"]["Slices"]["slices"]
    ] == [1, 1]
    verdict = run["jobs"]["Verdict"]
    result = verdict["artifacts"]["plaibook_ci"]
    assert (run["status"], result["status"], result["check_conclusion"]) == (
        "successful",
        "ok",
        "failure",
    )
    assert [it["verdict"] for it in result["targets"]] == [
        "NEEDS_CHANGES",
        "READY_FOR_HUMAN_REVIEW",
    ]
    for target, pull in zip(result["targets"], reviews.pulls, strict=True):
        assert target["url"] == pull.url and target["comment_url"].startswith(f"{pull.url}#")
        assert target["comment_url"] in verdict["text"]
    assert "Major  app.py:12  Two workers update this counter" in verdict["text"]
    assert reviews.relaunch(verdict)["artifacts"] == verdict["artifacts"]
    assert reviews.launch("Code review sweep", fail_on_regressions="yes")["status"] == "failed"


def test_a_sweep_that_lost_a_slice_fails_and_names_its_shard(reviews):
    reviews.is_lost = lambda template, slice: slice == 1
    run = reviews.launch("Code review sweep")
    verdict = run["jobs"]["Verdict"]
    result = verdict["artifacts"]["plaibook_ci"]
    assert (run["status"], result["check_conclusion"], result["missing_shards"]) == (
        "failed",
        "failure",
        ["1/2"],
    )
    assert len(result["targets"]) == 1 and "Launch the workflow again" in verdict["text"]
    reviews.is_lost = lambda template, slice: slice > 0
    run = reviews.launch("Code review sweep")
    assert run["status"] == "failed" and "no review job before" in run["jobs"]["Verdict"]["text"]


def test_the_manuals_job_acts_on_the_verdict(reviews, controller):
    manual = (tools.ROOT / "docs/aap.md").read_text().split("## Acting on a verdict")[1]
    reviews.files["project/act.yml"] = manual.split("```yaml\n")[1].split("```")[0]
    last = controller.get(NODES, identifier="Verdict")
    template = controller.create("job_templates", name="Act", playbook="act.yml", inventory=0)
    node = controller.create(
        NODES,
        identifier="Act",
        workflow_job_template=last["workflow_job_template"],
        unified_job_template=template["id"],
    )
    controller.links[last["id"], "success_nodes"].append(node["id"])
    act = reviews.launch("Code review sweep")["jobs"]["Act"]
    assert act["status"] == "successful", act["text"]
    assert [pull.url in act["text"] for pull in reviews.pulls] == [True, False]


def test_the_webhook_posts_a_push_and_idles_without_ansible(reviews, controller):
    template = controller.get("job_templates", webhook_service="github")
    reviews.environment["PATH"] = "/usr/bin:/bin"

    def deliver(event):
        given = {f"{prefix}_webhook_payload": event for prefix in ("awx", "tower")}
        return reviews.template(template, variables_of(template) | given)

    pull = reviews.pulls[0]
    result = deliver(payload(pull))["artifacts"]["plaibook_ci"]
    assert pull.statuses == ["failure"] and result["targets"][0]["url"] == pull.url
    assert (result["last_run_file"], result["ci_result_file"]) == (None, None)
    idle = deliver(payload(pull, pull.comments[0]))
    assert (idle["status"], idle["artifacts"]["plaibook_ci"]["check_conclusion"]) == (
        "successful",
        "neutral",
    )


@pytest.mark.parametrize("playbook", [REVIEW, REVIEW + "      when: true\n"])
def test_a_fold_keeps_a_models_text_as_text_and_refuses_what_is_no_result(
    playrunner, tmp_path, playbook
):
    comment = {"path": "a.py", "line": 1, "side": "RIGHT", "severity": "Major", "fingerprint": "f"}
    comment |= {"suggestion": "", "body": "**Major**: {{ undefined }}"}
    target = {"target": "a#1", "commit": "c", "verdict": "NEEDS_CHANGES", "comments": [comment]}
    part = {"schema": 1, "run_id": "r", "status": "failed", "error": "a#2: no model answered"}
    part |= {"truncated": False, "check_conclusion": "failure", "shards": [], "targets": [target]}
    env = {"PATH": f"{BINARY.parent}:{tools.ansible()}:{playrunner.env['PATH']}"}
    env["ANSIBLE_COLLECTIONS_PATH"] = str(COLLECTIONS)

    def fold(name, value):
        # Without the tag that AWX gives each string.
        files = {"env/extravars": json.dumps({"review_fold": True, "plaibook_ci_job_7": value})}
        job = Job(tmp_path / name, {}, env, playbook=playbook, files=files)
        return job.run([BINARY, "worker"], playrunner.env)

    result = fold("failed", part)
    assert (result.status, result.verdict["error"]) == ("failed", "job 7: a#2: no model answered")
    assert "Major  a.py:1  {{ undefined }}" in result.text
    assert "is not the result of a review" in fold("junk", "junk").verdict["error"]
