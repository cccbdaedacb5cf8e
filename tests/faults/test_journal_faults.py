"""Every kind of fault at every stage of a journalled run. None may read as success, damage the
journal or leave a process, and a resume must finish the work with no effect lost or repeated."""

import itertools
import random
import resource
import signal

import pytest

from support.binary import processes_of, wait_until
from support.procedure_project import HELD, Project

SEED = 7
TASKS = """
    - {name: first, raw: echo first >> effects, register: first}
    - name: gated
      note: gated {{ first.changed }}
"""
# The gate plugin's requests. `ask` comes before an effect, and `done` after it.
STAGES = ["inputs", "begin", "ask", "running", "done", "end", "hold", "farewell"]
FAULTS = ["kill playrunner", "kill ansible", "torn tail", "full disk"]
SWEEP = list(itertools.product(FAULTS, STAGES))
# Each kind of fault, at a stage chosen by the seed.
SAMPLE = list(zip(FAULTS, random.Random(SEED).sample(STAGES, len(FAULTS)), strict=True))

SABOTEUR = """
    import os, resource, signal, sys
    from ansible.plugins.callback import CallbackBase

    FAULT, STAGE = os.environ["FAULT"], os.environ["STAGE"]
    RECORDS = os.environ["PLAYRUNNER_JOURNAL"] + "/journal.jsonl"

    class CallbackModule(CallbackBase):
        CALLBACK_VERSION = 2.0
        CALLBACK_TYPE = "notification"

        def v2_playbook_on_start(self, playbook):
            [gate] = [m for name, m in sys.modules.items() if name.endswith("playrunner_gate")]
            request, playrunner, ansible = gate.Controller.request, os.getppid(), os.getpid()

            def reach(stage):
                if stage != STAGE or os.path.exists("struck"):
                    return
                open("struck", "w").close()
                if FAULT == "full disk":
                    room = os.path.getsize(RECORDS) + 40
                    resource.prlimit(playrunner, resource.RLIMIT_FSIZE, (room, room))
                    return
                os.kill(ansible if FAULT == "kill ansible" else playrunner, signal.SIGKILL)
                if FAULT == "torn tail":
                    with open(RECORDS, "a") as records:
                        records.write('{"mac":"12')

            def watched(self, kind, **fields):
                reach("hold" if "gated" in fields.get("names", ()) else kind)
                reply = request(self, kind, **fields)
                reach(reply["reply"] == "run" and "running")
                return reply

            gate.Controller.request = watched
"""


@pytest.fixture
def project(playrunner, tmp_path):
    project = Project(playrunner, tmp_path / "project")
    project.tasks(TASKS)
    return project


def fail_on_a_full_disk(room=resource.RLIM_INFINITY):
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))


def finish(project):
    """Does as an operator would: looks at the host when asked to, and approves the gate."""
    run = project.procedure("resume", "--repair", code=None)
    if "step 1 is in doubt" in run.stderr:
        choice = "done" if project.effects else "rerun"
        run = project.procedure("resume", "--in-doubt", choice, code=None)
    assert (run.returncode, project.effects) == (HELD, ["first"]), run.stderr
    project.procedure("approve")
    project.procedure("resume")
    assert project.effects == ["first", "gated True"]
    assert "finished with exit code 0" in project.procedure("verify").stdout


@pytest.mark.parametrize(
    ("fault", "stage"),
    [
        case if case in SAMPLE else pytest.param(*case, marks=pytest.mark.exhaustive)
        for case in SWEEP
    ],
)
def test_a_fault_at_a_stage(project, fault, stage):
    plugins = project.write("../saboteur/saboteur.py", SABOTEUR).parent
    env = {"ANSIBLE_CALLBACK_PLUGINS": plugins, "FAULT": fault, "STAGE": stage}
    run = project.play("--gate=gated", env=env, code=None, preexec_fn=fail_on_a_full_disk)
    wait_until(lambda: not processes_of(project.playrunner.home), "every process to end")
    assert (project.path / "struck").exists() and project.effects in ([], ["first"])
    codes = {"kill ansible": [130, HELD], "full disk": [1]}.get(fault, [-signal.SIGKILL])
    assert run.returncode in codes, run.stderr
    assert fault != "full disk" or "the journal cannot be written" in run.stderr
    verdict = project.procedure("verify", code=int(fault == "torn tail"))
    assert "finished" not in verdict.stdout
    assert fault != "torn tail" or "the journal is torn" in verdict.stderr
    finish(project)


@pytest.mark.parametrize("room", [0, 100])
def test_a_journal_that_could_not_be_begun_does_not_block_the_next(project, room):
    run = project.play("--gate=first", code=1, preexec_fn=lambda: fail_on_a_full_disk(room))
    assert "File too large" in run.stderr
    assert "holds no journal" in project.procedure("verify", code=1).stderr
    project.play("--gate=first", code=HELD)
