"""A job that asks for a gate in any way either has it loaded or does not start."""

import json
import textwrap

import pytest
from gated_workflow import MISSPELLINGS, PLACES, Workflow

from support import images
from support.binary import BINARY
from support.jobs_controller import COLLECTIONS, REVIEW, Job, inventory_script
from support.procedure_project import HELD, Project, core

NOT_LOADED = "asks for a gate that this run has not loaded"


@pytest.mark.parametrize(
    ("launcher", "cause"),
    [
        ("binary", "would not load"),
        ("full path in args", "would not load"),
        ("args without the variables", "does not pass them on"),
        ("play", "`playrunner_"),
    ],
)
def test_a_command_that_would_not_load_the_gate_is_refused(project, launcher, cause):
    ended = Workflow(project).job(launcher)
    assert (ended.code, project.effects) == (1, []) and cause in ended.output


def test_a_container_without_playrunner_is_refused(project):
    docker = ["--process-isolation", "--process-isolation-executable", "docker"]
    ended = Workflow(project).job(options=[*docker, "--container-image", images.ansible()])
    assert ended.code == 1 and "in a container, playrunner's image" in ended.output
    assert "playbook_on_task_start" not in ended.output


@pytest.mark.parametrize("place", PLACES[1:])
def test_a_gate_in_any_other_place_is_refused(project, place):
    ended = Workflow(project, place).job()
    assert ended.code == 1 and NOT_LOADED in ended.output
    assert project.effects == (["Prepare a"] if place == "templated include_vars" else [])


@pytest.mark.parametrize("version", ["oldest", "newest"])
def test_the_guard_works_on_each_supported_core(playrunner, tmp_path, version):
    workflow = Workflow(Project(playrunner, tmp_path / "project", core(version)))
    for workflow.place in ("host_vars", "role defaults", "include_vars", "templated include_vars"):
        ended = workflow.job()
        assert ended.code == 1 and NOT_LOADED in ended.output
    assert workflow.project.effects == ["Prepare a"]


def test_the_guard_is_loaded_by_the_alias_and_by_play(project):
    ended = Workflow(project, "play").job("stock runner with the alias")
    assert ended.code == 1 and NOT_LOADED in ended.output
    project.tasks("- {name: Deploy, raw: echo >> effects}", vars={"playrunner_gate": "Deploy"})
    for options in ([], ["--format", "agent"], ["--gate", "*oy"]):
        run = project("play", "site.yml", *options, code=1)
        assert NOT_LOADED in run.stdout + run.stderr
    project.play("--gate", "Deploy", code=HELD)
    assert project.effects == []


def test_a_gate_that_the_last_task_sets_fails_the_run(project):
    project.write("late.yml", "playrunner_gate: Deploy")
    project.tasks("- include_vars: \"{{ 'late' }}.yml\"")
    assert NOT_LOADED in project("play", "site.yml", code=1).stderr


@pytest.mark.parametrize("place", ["extra", "inventory"])
def test_a_near_miss_suggests_the_right_name(project, place):
    workflow = Workflow(project, place)
    meant = dict.fromkeys(MISSPELLINGS, "playrunner_gate")
    for name, right in (meant | {"playrunner_decison": "playrunner_decision"}).items():
        workflow.declared = {name: "Deploy"}
        ended = workflow.job()
        assert ended.code == 1 and f"`{name}`. Did you mean `{right}`?" in ended.output
    assert project.effects == []


def test_other_names_and_blank_answers_stay_free(project):
    names = ["image", "claim", "orgs", "slices", "rrule", "gateway", "region", "revision"]
    free = {f"playrunner_{name}": "x" for name in names} | {"playrunner_gate": ""}
    workflow = Workflow(project, "play")
    workflow.declared = free
    assert workflow.job(**free).code == 0 and workflow.done("Deploy") == ["a"]


def test_the_guard_leaves_no_trace_in_a_task_s_environment(project):
    project.tasks("- raw: env > seen")
    project("play", "site.yml")
    seen = (project.path / "seen").read_text()
    assert "CALLBACK_PLUGINS" not in seen and "GATES" not in seen


@pytest.mark.parametrize("place", ["misspelt", "inventory", "play", "environment"])
def test_a_review_that_asks_for_a_gate_is_not_run_natively(project, repo, tmp_path, place):
    repo.commit({"app.py": "x = 1\n"})
    variables = {"repo_path": str(repo), "agent_family": "rules"}
    env, files, gate = {"ANSIBLE_COLLECTIONS_PATH": str(COLLECTIONS)}, {}, {"playrunner_gate": "*"}
    if place == "misspelt":
        variables["playrunner_gates"] = "*"
    elif place == "inventory":
        files["inventory/hosts"] = inventory_script({"web": {}}, gate)
    elif place == "play":
        files["project/review.yml"] = REVIEW.rstrip() + f"\n  vars: {json.dumps(gate)}\n"
    else:
        env["PLAYRUNNER_GATE"] = "*"
    job = Job(tmp_path / "awx", variables, env, files=files)
    worker = [BINARY, "worker", "--private-data-dir", tmp_path / "node", "--delete"]
    result = job.run(worker, env={k: str(v) for k, v in project.playrunner.env.items()})
    assert result.status == ("error" if place == "misspelt" else "failed")
    assert place == "misspelt" or NOT_LOADED in result.text
    assert not (project.playrunner.home / "reviews").exists()


def test_a_glob_that_matches_no_task_is_refused(project):
    project.write("inner.yml", "- {name: 'Deploy {{ 1 }}', raw: echo deploy >> effects}")
    project.tasks("- note: ran\n- include_tasks: inner.yml\n- {name: Flush, meta: flush_handlers}")
    for glob in ("Depoly*", "Flush"):
        assert "no task matches the gate" in project.play("--gate", glob, code=1).stderr
    assert project.effects == [] and not project.journal.exists()
    project.play("--gate", "Deploy 1", code=HELD)


def test_a_glob_that_only_the_run_can_check_fails_it(project):
    project.write("inner.yml", "- {name: Deploy, raw: 'true', when: false}")
    project.tasks("- include_tasks: \"{{ 'inner' }}.yml\"")
    assert 'no task matched the gate "Depoly"' in project.play("--gate", "Depoly", code=1).stderr
    assert project.entries("stopped")[0]["exit_code"] == 1
    project("play", "site.yml", "--gate", "Deploy")


def test_a_gated_task_that_the_run_passes_by_is_no_fault(project):
    project.tasks("- {name: Deploy, raw: 'true', tags: late}\n- note: ran")
    project.play("--gate", "Deploy", "--skip-tags", "late")


def test_the_approved_job_is_refused_when_it_is_relaunched(project):
    workflow = Workflow(project)
    approved = workflow.job().artifacts | {"playrunner_decision": "approve"}
    assert workflow.job(**approved).code == 0
    again = workflow.job(**approved)
    assert again.code == 1 and "nothing left to do" in again.output
    assert project.effects == ["Prepare a", "Deploy a"]


def test_a_hold_is_published_when_it_comes_as_ansible_forks(project):
    slow_fork = """
        import os, time
        from ansible.plugins.callback import CallbackBase
        class CallbackModule(CallbackBase):
            def v2_runner_on_start(self, host, task):
                if (host.name, task.name) == ("a", "Deploy"):
                    os.register_at_fork(after_in_parent=lambda: time.sleep(20))
    """
    files = {"project/callback_plugins/slow_fork.py": textwrap.dedent(slow_fork)}
    held = Workflow(project, hosts="ab").job(files=files)
    assert held.code == HELD and held.artifacts["playrunner_pending"]["task"] == "Deploy"


def test_each_slice_resumes_its_own_journal(project):
    workflow, folded = Workflow(project, hosts="abc"), {}
    for hosts in ("ac", "b"):
        held = workflow.job(hosts=hosts)
        assert held.code == HELD
        folded |= held.artifacts
    assert folded["playrunner_pending"]["host"] == "b"
    folded["playrunner_decision"] = "approve"
    stranger = workflow.job(hosts="a", **folded)
    assert stranger.code == 1 and "other hosts" in stranger.output
    assert workflow.job(hosts="ca", **folded).code == 0 and workflow.done("Deploy") == ["a", "c"]
    alone = {name: folded[name] for name in ("playrunner_pending", "playrunner_decision")}
    assert workflow.job(hosts="b", **alone).code == 0
    assert workflow.done("Prepare") == workflow.done("Deploy") == ["a", "b", "c"]


def test_a_refused_job_leaves_no_approval_for_the_next_to_use(project):
    workflow = Workflow(project)
    held = workflow.job().artifacts
    assert "diverged" in workflow.job(**held, playrunner_decision="approve", version=2).output
    assert "needs playrunner_decision again" in workflow.job(**held).output
    assert "denied at the gate" in workflow.job(**held, playrunner_decision="deny").output
    assert workflow.done("Deploy") == []
