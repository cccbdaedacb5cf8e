"""A run that is killed and resumed does what a plain run does, or stops and says why."""

import os
import signal

import pytest

from support.binary import DEADLINE, wait_until
from support.procedure_project import HELD, INVENTORY, Project, core, files_holding, recap

# Kills playrunner and Ansible, which share the process group that the test made for them, the
# moment that a step's outcome is on disk.
KILLER = """
    import os, signal, sys
    from ansible.plugins.callback import CallbackBase

    class CallbackModule(CallbackBase):
        CALLBACK_VERSION = 2.0
        CALLBACK_TYPE = "notification"

        def v2_playbook_on_start(self, playbook):
            [gate] = [m for name, m in sys.modules.items() if name.endswith("playrunner_gate")]
            report, group = gate.Worker.report, os.getpgrp()

            def report_and_die(*arguments):
                report(*arguments)
                with open(os.environ["STEPS"], "ab") as steps:
                    steps.write(b".")
                    done = steps.tell()
                if done % int(os.environ["KILL_EVERY"]) == 0:
                    os.killpg(group, signal.SIGKILL)
                    os._exit(1)

            gate.Worker.report = report_and_die
"""


@pytest.mark.parametrize("version", ["oldest", "newest"])
def test_a_run_killed_after_every_step_equals_a_plain_run(
    playrunner, tmp_path, version, exhaustive
):
    project = Project(playrunner, tmp_path / "project", core(version))
    project.composite()

    def variables(name):
        (tmp_path / name).mkdir()
        return ["-e", f"work={tmp_path / name} effects={tmp_path / name}/effects"]

    plain = project("site.yml", *variables("plain"), program=project.bin / "ansible-playbook")
    every = 1 if exhaustive else 7
    killer = project.write("../killer/killer.py", KILLER).parent
    env = {"ANSIBLE_CALLBACK_PLUGINS": killer, "STEPS": tmp_path / "steps", "KILL_EVERY": every}
    options = {"env": env, "code": None, "start_new_session": True}
    run, kills = project.play(*variables("killed"), **options), 0
    while run.returncode == -signal.SIGKILL:
        run, kills = project.procedure("resume", **options), kills + 1

    assert run.returncode == 0, run.stdout + run.stderr
    steps = len(project.entries("intent"))
    assert steps >= 20 and kills == steps // every
    effects = (tmp_path / "killed/effects").read_text()
    assert effects == (tmp_path / "plain/effects").read_text()
    assert "mend 3 why hello one\n" in effects and "http {{ 6*7 }}\n" in effects
    assert recap(run.stdout) == recap(plain.stdout)
    first, last = (tmp_path / "killed/values").read_text().splitlines()
    assert first == last, "a random fact and a gathered one survive"
    assert "replayed: [one]" in run.stdout


@pytest.mark.parametrize("version", ["oldest", "newest"])
def test_failures_have_kinds_and_replay_as_they_happened(playrunner, tmp_path, version):
    project = Project(playrunner, tmp_path / "project", core(version))
    for name, complaint in [
        ("refusing", "connect to host web port 22: Connection refused"),
        ("rejecting", "me@web: Permission denied (publickey)."),
    ]:
        project.write(name, f"#!/bin/sh\necho '{complaint}' >&2\nexit 255\n").chmod(0o755)
    project.write("inventory.ini", "one")
    project.tasks(
        """
        - name: unreachable
          raw: "true"
          register: a
          vars: {ansible_connection: ssh, ansible_ssh_executable: ./refusing}
        - name: auth_failed
          raw: "true"
          register: b
          vars: {ansible_connection: ssh, ansible_ssh_executable: ./rejecting}
        - {name: timeout, raw: exec sleep 9, timeout: 1, register: c, no_log: true}
        - {name: module_error, copy: {src: absent, dest: x}, register: d}
        - {name: module_error, command: "false", register: e}
        - {name: module_error, raw: exit 0, failed_when: true}
        - name: a replay that changed a message would change these arguments
          note: {{ [a, b, c, d, e] | map(attribute='msg') | join | hash }} {{ e.rc }}
        """,
        ignore_errors=True,
        ignore_unreachable=True,
    )
    first = project.play("-c", "local")
    ends = project.entries("task")[:6]
    assert [end["failure_kind"] for end in ends] == [end["name"] for end in ends]
    again = project.procedure("resume")
    assert recap(again.stdout) == recap(first.stdout)
    assert len(project.effects) == 1


@pytest.fixture
def held(project):
    project.write("templates/motd.j2", "hello")
    project.tasks("""
        - name: first
          note: first
        - name: perhaps
          note: perhaps
          when: lookup('env', 'WANTED') != ''
        - name: gated
          note: gated
    """)
    project.play("--gate", "gated", code=HELD)
    project.procedure("approve")
    return project


def refused(project, cause, *options, **more):
    run = project.procedure("resume", *options, code=1, **more)
    assert cause in run.stderr
    assert project.effects == ["first"]


def test_changed_inputs_stop_a_resume_before_any_task(held):
    for name, addition, cause in [
        ("site.yml", "\n", "changed after the run began, so its steps no longer apply: site.yml"),
        ("templates/motd.j2", "!", "templates/motd.j2"),
        ("group_vars/all.yml", "a: 1", "group_vars"),
        ("inventory.ini", "a=1", "the inventory changed"),
    ]:
        path = held.path / name
        before = path.read_text() if path.exists() else None
        held.write(name, "").write_text((before or "") + addition)
        refused(held, cause)
        path.unlink() if before is None else path.write_text(before)
    refused(held, '"perhaps" (site.yml:6) on one would run', env={"WANTED": "1"})
    held.procedure("resume")
    assert held.effects == ["first", "gated"]


def test_a_damaged_journal_or_a_lost_key_stops_a_resume(held):
    path = held.journal / "journal.jsonl"
    whole = path.read_text()
    lines = whole.splitlines(keepends=True)
    assert "intact" in held.procedure("verify").stdout
    for damaged, cause in [
        (whole.replace('"approve"', '"skip"'), f"line {len(lines)} was changed"),
        ("".join(lines[:3] + lines[4:]), "line 4 was changed"),
        ("".join(lines[:-2]), "its end is torn off"),
        (whole[:-20], "its end is torn off"),
        ("", "not a journal's header"),
        (whole.replace('"format":1', '"format":2'), "format 2"),
    ]:
        path.write_text(damaged)
        refused(held, cause, "--repair")
        assert cause in held.procedure("verify", code=1).stderr
        assert path.read_text() == damaged
    path.write_text(whole + '{"mac":"12')
    refused(held, "the journal is torn")
    refused(held, "another key", env={"PLAYRUNNER_JOURNAL_KEY": "x" * 32})
    key = held.playrunner.home / ".config/playrunner/journal.key"
    assert key.stat().st_mode & 0o777 == 0o600
    secret = key.read_text()
    key.unlink()
    refused(held, "key is lost")
    unverified = held.procedure("log", code=1)
    assert 'approve "gated"' in unverified.stdout and "not verified" in unverified.stderr
    held.procedure("resume", "--repair", env={"PLAYRUNNER_JOURNAL_KEY": secret})
    assert held.effects == ["first", "gated"]


SLOW = """
    - name: slow
      raw: echo slow >> effects; timeout 120 sh -c 'until [ -e go ]; do sleep 0.1; done'
    - note: after
"""


def start_slow(project):
    project.tasks(SLOW)
    process = project.start(
        "play", "site.yml", "--journal", project.journal, start_new_session=True
    )
    wait_until(lambda: project.effects, "the slow step")
    return process


@pytest.mark.parametrize(
    ("choice", "effects"),
    [("done", ["slow", "after"]), ("rerun", ["slow", "slow", "after"]), ("abort", ["slow"])],
)
def test_a_step_cut_off_by_a_crash_waits_for_an_operator(project, choice, effects):
    with start_slow(project) as process:
        assert "another process is running" in project.procedure("resume", code=1).stderr
        process.kill()
        (project.path / "go").touch()
        process.communicate()
    assert project.effects == ["slow"], "Ansible does not go on without its controller"
    assert 'step 1 is in doubt: "slow"' in project.procedure("resume", code=1).stderr
    project.procedure(
        "resume", "--in-doubt", choice, "--reason", "looked", code=int(choice == "abort")
    )
    assert project.effects == effects
    [resolved] = project.entries("resolved")
    assert (resolved["resolution"], resolved["reason"]) == (choice, "looked")


def test_a_termination_lets_the_running_step_finish(project):
    with start_slow(project) as process:
        os.kill(process.pid, signal.SIGTERM)
        (project.path / "go").touch()
        process.communicate()
    assert (process.returncode, project.effects) == (130, ["slow"])
    assert "no step is in doubt" in project.procedure("resume", "--in-doubt=abort", code=1).stderr
    # A retry loop passes this without knowing whether anything is in doubt.
    project.procedure("resume", "--in-doubt=rerun")
    assert project.effects == ["slow", "after"]


def test_ctrl_c_is_an_interrupt_and_leaves_the_step_in_doubt(project):
    with start_slow(project) as process:
        os.killpg(process.pid, signal.SIGINT)
        process.wait(DEADLINE)
        (project.path / "go").touch()
        process.communicate()
    assert process.returncode == 130
    assert "step 1 is in doubt" in project.procedure("resume", code=1).stderr


def test_cached_facts_vaulted_values_and_the_implicit_localhost_resume(project):
    settings = "gathering = smart\nfact_caching = jsonfile\nfact_caching_connection = facts"
    project.write("ansible.cfg", f"[defaults]\n{settings}\nvault_password_file = password\n")
    project.write("password", "open sesame")
    vaulted = project(
        "encrypt_string", "hidden", "-n", "word", program=project.bin / "ansible-vault"
    )
    project.write("group_vars/all.yml", vaulted.stdout)
    play = """
        - hosts: localhost
          gather_subset: ["!all", "!min"]
          tasks:
            - set_fact: {kept: "{{ word }}"}
            - {name: gated, raw: "echo {{ kept }} {{ ansible_facts.module_setup }} >> effects"}
    """
    project.write("site.yml", play)
    project.play("--gate", "gated", code=HELD)
    project.procedure("approve")
    project.procedure("resume")
    assert project.effects == ["hidden True"]


def test_random_arguments_stop_a_resume(project):
    project.tasks("""
        - note: {{ 999999999 | random }}
        - name: gated
          note: gated
    """)
    project.play("--gate", "gated", code=HELD)
    project.procedure("approve")
    assert "other arguments than it had" in project.procedure("resume", code=1).stderr
    assert len(project.effects) == 1


def test_a_fork_is_a_simulation_unless_it_is_live(project):
    project.tasks("""
        - raw: echo probe >> effects; echo blue
          register: colour
        - name: paint blue
          note: blue
          when: colour.stdout_lines == ['blue']
        - assert:
            that: colour.stdout_lines != ['red']
        - name: paint green
          note: green
          when: colour.stdout_lines == ['green']
    """)
    project.play()
    before = (project.journal / "journal.jsonl").read_bytes()
    simulated = project.procedure("fork", "--at", 1, "--result", "stdout: green")
    assert 'would go on with "paint green"' in simulated.stdout
    failing = project.procedure("fork", "--at", 1, "--result", '{"stdout": "red"}', code=2)
    assert "failed=1" in recap(failing.stdout)
    assert "there is no step 9" in project.procedure("fork", "--at", 9, code=1).stderr
    assert project.effects == ["probe", "blue"]

    into = project.path.parent / "fork"
    project.procedure("fork", "--at", 1, "--result", "stdout: green", "--live", "--into", into)
    assert project.effects == ["probe", "blue", "green"]
    log = project("procedure", "log", into).stdout
    assert "forked from step 1" in log and "step 1 changed [edited]" in log
    assert (project.journal / "journal.jsonl").read_bytes() == before


def test_a_task_that_ran_once_is_not_repeated_for_hosts_in_another_order(project):
    project.tasks("- {raw: echo once >> effects, run_once: true}\n- {name: last, raw: id}", "web")
    project.play("--gate=last", code=HELD)
    project.write("inventory.ini", INVENTORY.replace("one\ntwo", "two\none"))
    project.procedure("approve")
    assert "it ran once on one" in project.procedure("resume", code=1).stderr
    assert project.effects == ["once"]


def test_a_hidden_item_stays_out_of_its_tasks_name(playrunner, tmp_path):
    project = Project(playrunner, tmp_path / "project", core("oldest"))
    project.tasks("- {name: 'Add {{ item }}', raw: id, loop: ['{{ 6 * 11111 }}x'], no_log: true}")
    held = project.play("--gate=Add*", code=HELD)
    assert "66666x" not in held.stdout and not files_holding("66666x", project.journal)
