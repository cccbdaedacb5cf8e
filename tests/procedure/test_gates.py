"""Gates hold a task until someone decides, and nothing runs where they cannot."""

import json
import os
import pty
import subprocess

import pytest

from support.procedure_project import HELD, Project, core, files_holding, recap

GUARDED = """
    - raw: echo before >> effects; echo v-{{ inventory_hostname }}
      register: version
    - block:
        - name: Deploy {{ 'we' + 'b' }}
          note: deploy {{ version.stdout | trim }}
          register: deployed
          failed_when: false
      rescue:
        - note: rescue {{ ansible_failed_result.msg }}
    - note: after {{ deployed is skipped }}
"""


@pytest.mark.parametrize(
    ("decision", "effects"),
    [
        ("deny", ["rescue denied at the gate by ops: not today", "after False"]),
        ("skip", ["after True"]),
        ("abort", []),
    ],
)
def test_a_decision_is_recorded_and_obeyed(project, decision, effects):
    project.tasks(GUARDED)
    held = project.play("--gate", "deploy web", code=HELD)
    assert 'Held at "Deploy web" (site.yml:7) on one' in held.stdout
    project.procedure(decision, "--actor", "ops", "--reason", "not today")
    assert "no step is waiting" in project.procedure("approve", code=1).stderr
    project.procedure("resume", code=int(decision == "abort"))
    assert project.effects == ["before", *effects]
    assert f'{decision} "Deploy web" by ops: not today' in project.procedure("log").stdout


def test_one_approval_covers_every_host_and_keeps_their_registers(project):
    project.tasks(GUARDED, hosts="web")
    project.play("--gate", "Deploy*", code=HELD)
    project.procedure("resume", code=HELD)
    assert project.effects == ["before"] * 2
    project.procedure("approve", env={"USER": "me"})
    run = project.procedure("resume")
    assert sorted(project.effects[2:4]) == ["deploy v-one", "deploy v-two"]
    assert len(project.effects) == 6 and recap(run.stdout).count("ok=3") == 2
    assert [entry["actor"] for entry in project.entries("decided")] == ["me"]


def test_a_gate_covers_lookups_and_includes_and_only_the_arguments_shown(project):
    project.write(
        "inner.yml",
        "- raw: echo {{ lookup('pipe', 'echo $WHAT >> effects' ~ lookup('env', 'MORE')) }}",
    )
    project.tasks("- {name: Outer, include_tasks: inner.yml}")
    assert "lookup pipe" in project.play("--gate", "Outer", code=HELD).stdout
    project.procedure("approve")
    assert "; true" in project.procedure("resume", env={"MORE": "; true"}, code=HELD).stdout
    assert project.effects == []


def test_at_a_terminal_it_asks_and_the_wait_is_not_the_tasks_time(project):
    project.tasks("- {name: Deploy, raw: echo deploy >> effects, timeout: 4}")
    ours, theirs = pty.openpty()
    arguments = ["play", "--gate", "Deploy", "site.yml", "--journal", project.journal]
    with project.start(*arguments, stdin=theirs, stderr=theirs) as process:
        os.close(theirs)
        shown = b""
        while b"approve, deny" not in shown:
            shown += os.read(ours, 4096)
        assert b"echo deploy" in shown
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(4.5)
        assert project.effects == []
        os.write(ours, b"a\napprove looks right\n")
        process.communicate()
    os.close(ours)
    assert (process.returncode, project.effects) == (0, ["deploy"])
    assert project.entries("decided")[0]["reason"] == "looks right"


def test_nothing_runs_where_the_gate_does_not_load(project):
    project.tasks("- note: ran", strategy="free")
    real = project.bin / "ansible-playbook"
    script = f'#!/bin/sh\nunset ANSIBLE_CALLBACK_PLUGINS\nexec {real} "$@"\n'
    project.write("bin/ansible-playbook", script).chmod(0o755)
    run = project.play("--gate", "*", env={"PATH": f"{project.path}/bin:/usr/bin:/bin"}, code=1)
    assert "the gate plugin did not load" in run.stderr
    assert project.effects == []


def test_nothing_runs_on_an_unsupported_core(playrunner, tmp_path):
    project = Project(playrunner, tmp_path / "project", core("unsupported"))
    project.tasks("- note: ran")
    assert "needs ansible-core 2.16 to 2.22, and this is 2.14" in project.play(code=1).stderr
    assert project.effects == []


def test_the_users_own_options_and_plugins_still_apply(project):
    project.write("ansible.cfg", "[defaults]\ncallback_plugins = mine\n")
    plugin = """
        from ansible.plugins.callback import CallbackBase
        class CallbackModule(CallbackBase):
            def v2_playbook_on_stats(self, stats):
                self._display.display("mine ran")
    """
    project.write("mine/mine.py", plugin)
    project.tasks("- note: a\n- name: 'second'#only Ansible's parser takes this\n  note: b")
    run = project("play", "--start-at", "second", "site.yml", "--gate=Depoly", code=1)
    assert project.effects == ["b"] and "mine ran" in run.stdout
    assert 'no task matched the gate "Depoly"' in run.stderr


def test_bad_requests_leave_no_journal(project):
    project.tasks("- note: ran")
    project.write("deep.yml", "- " * 500 + "x")
    for options, env, cause in [
        (["--gate", "[a"], {}, "bad gate"),
        (["--syntax-check"], {}, "nothing to journal"),
        (["deep.yml"], {}, "nested more than 128"),
        (["absent.yml"], {}, "absent.yml"),
        ([], {"PLAYRUNNER_JOURNAL_KEY": "short"}, "at least 32 characters"),
        ([], {"PATH": "/nowhere"}, "Install ansible-core"),
    ]:
        assert cause in project.play(*options, env=env, code=1).stderr
        assert not project.journal.exists()
    assert "is not empty" in project("play", "site.yml", "--journal", ".", code=1).stderr
    assert "holds no journal" in project.procedure("verify", code=1).stderr
    assert project.effects == []


def test_a_no_log_value_is_in_no_file_or_answer(project):
    secret = "s3cr3t-" + "value"
    project.tasks("""
        - raw: echo {{ given }}
          register: got
          no_log: true
        - raw: echo {{ given }}; false
          no_log: true
          ignore_errors: true
          loop: ["{{ given }}"]
        - name: hidden gate
          raw: test {{ given }}
          no_log: true
        - name: open gate
          raw: test -n {{ got.stdout | trim }}
    """)
    runs = [
        project.play("-e", f"given={secret}", "--gate", "* gate", "--format", "agent", code=HELD)
    ]
    for output, code in [("json", HELD), ("text", 0)]:
        runs += [
            project.procedure("approve"),
            project.procedure("resume", "--format", output, code=code),
        ]
    runs += [project.procedure("log", "--step", step) for step in range(1, 5)]
    runs += [project.procedure("log"), project.procedure("log", "--format", "json")]
    pending = json.loads(runs[2].stdout.splitlines()[-1])["event_data"]["pending"]
    assert pending["arguments"] == {"_raw_params": "test -n ********"}
    counters = [json.loads(line)["counter"] for line in runs[2].stdout.splitlines()]
    assert counters == list(range(1, len(counters) + 1))
    assert not [run.args for run in runs if secret in run.stdout + run.stderr]
    assert not files_holding(secret, project.path.parent)
    assert {
        path.stat().st_mode & 0o077 for path in [project.journal, *project.journal.iterdir()]
    } == {0}


def test_an_approval_can_be_taken_back_until_its_step_begins(project):
    project.tasks(GUARDED)
    project.play("--gate", "deploy web", code=HELD)
    project.procedure("approve")
    project.procedure("skip")
    project.procedure("resume")
    assert project.effects == ["before", "after True"]


def test_an_approval_that_was_used_cannot_be_taken_back(project):
    project.tasks(GUARDED)
    project.play("--gate", "deploy web", code=HELD)
    project.procedure("approve")
    project.procedure("resume")
    assert "no step is waiting" in project.procedure("deny", code=1).stderr


@pytest.mark.parametrize("version", ["oldest", "newest"])
def test_a_variable_with_a_secrets_name_is_hidden_in_arguments(playrunner, tmp_path, version):
    project = Project(playrunner, tmp_path / "project", core(version))
    variables = {"login": "{{ vault_db }}", "vault_db": "Tr0ub4dor", "db": {"password": "Zq9\\xk2"}}
    task = "- {name: Deploy, raw: 'echo {{ login }} {{ db.password }} {{ colour }}'}"
    project.tasks(task, vars=variables | {"colour": "magenta"})
    held = project.play("--gate", "Deploy", code=HELD).stdout
    project.procedure("approve")
    project.procedure("resume")
    for shown in (held, project.procedure("log", "--step", "1").stdout):
        assert "echo ******** ******** magenta" in shown and "Tr0ub4dor" not in shown
