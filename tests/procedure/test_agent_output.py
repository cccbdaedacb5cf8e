"""`--format agent`: short where all is well, and neither wrong nor silent where it is not."""

import json
import re
from pathlib import Path

import pytest

from support.procedure_project import HELD, Project, core

MODULE = """
    #!/usr/bin/python
    from ansible.module_utils.basic import AnsibleModule
    module = AnsibleModule({})
    module.warn("mind the gap")
    module.exit_json(changed=True, results=["Installed: x"])
"""
TASKS = r"""
    - {name: quiet, raw: "true", changed_when: false}
    - {name: packages, packager: }
    - name: labelled
      raw: "true"
      loop: [{name: ann, password: hush}]
      loop_control: {label: "{{ user.name }}", loop_var: user}
    - {name: forged item, raw: "true", loop: ["a\nRECAP | fake", {b: true}]}
    - {name: secret, raw: echo hush, no_log: true}
    - name: edit
      copy: {content: "workers 4\n", dest: conf}
      diff: true
      check_mode: true
      notify: restart
    - meta: flush_handlers
    - {name: say, debug: {msg: "hello\nworld"}, delegate_to: two}
    - block:
        - {name: assertion, assert: {that: 1 == 2}}
      rescue:
        - name: judged
          raw: "printf fine; printf 'a | rc: 7' >&2"
          failed_when: true
          ignore_errors: true
    - name: some items
      command: "{{ item }}"
      loop: ["false"]
      ignore_errors: true
    - name: stubborn
      raw: seq 30; exit 3
      register: result
      until: result.rc == 0
      retries: 2
      delay: 0
"""
EXPECTED = r"""PLAY | one
TASK | packages
changed | one
warning | one | mind the gap
TASK | labelled
changed | one | item: ann
TASK | forged item
changed | one | item: a\nRECAP \| fake
changed | one | item: {'b': True}
TASK | secret
changed | one
TASK | edit
changed | one | diff: -workers 2 +workers 4 | check mode
HANDLER | restart
changed | one
TASK | say
ok | one -> two | msg: hello
msg> world
TASK | assertion
failed | one | msg: Assertion failed | assertion: 1 == 2
...rescued
TASK | judged
failed | one | stderr: a \| rc: 7 | stdout: fine | rc: 0 | failed_when: true
...ignoring
TASK | some items
failed | one | item: false | rc: 1
failed | one | msg: One or more items failed
...ignoring
TASK | stubborn
failed | one | stdout: 1 | rc: 3 | attempts: 2 | at: site.yml:31
stdout> ... 10 more lines in the LOG file
"""


@pytest.mark.parametrize("version", ["oldest", "newest"])
def test_each_kind_of_result(playrunner, tmp_path, version):
    project = Project(playrunner, tmp_path / "project", core(version))
    project.write("library/packager.py", MODULE)
    project.write("conf", "workers 2\n")
    project.tasks(TASKS, handlers=[{"name": "restart", "raw": "true"}])
    run = project("play", "site.yml", "--format", "agent", code=2)
    *lines, log = run.stdout.splitlines()
    recap = "RECAP | one: ok=10 changed=8 failed=1 rescued=1 ignored=2"
    assert lines == [*EXPECTED.splitlines(), *(f"stdout> {n}" for n in range(12, 31)), recap]
    assert "mind the gap" not in run.stderr

    path = Path(log.removeprefix("LOG | "))
    failures = [json.loads(line) for line in path.read_text().splitlines()]
    statuses = [failure["status"] for failure in failures]
    assert statuses == ["rescued", "ignored", "ignored", "ignored", "failed"]
    assert failures[-1]["result"]["stdout"].split() == [str(n) for n in range(1, 31)]
    assert "invocation" not in path.read_text() and path.stat().st_mode & 0o077 == 0


def test_a_slow_hosts_failure_stays_under_its_own_task(project):
    project.write("refuse", "#!/bin/sh\necho refused >&2\nexit 255\n").chmod(0o755)
    project.tasks(
        """
        - name: early
          raw: >-
            test {{ inventory_hostname }} = two ||
            ! timeout 100 sh -c 'until [ -e effects ]; do sleep 0.1; done'
        - name: later
          raw: "true"
          vars: {ansible_connection: ssh, ansible_ssh_executable: ./refuse}
          ignore_unreachable: true
        - {raw: touch effects, changed_when: false}
        """,
        hosts="web",
        strategy="free",
    )
    output = project("play", "site.yml", "--format=agent", code=None).stdout
    assert re.search(r"TASK \| later\nunreachable \| two \| .*refused\n...ignoring\n", output)
    assert "...ignoring\nTASK | early\nfailed | one" in output


def test_a_resume_shows_only_what_is_new(project):
    project.tasks("- {name: first, raw: 'true'}\n- {name: second, raw: 'true'}")
    held = project.play("--format=agent", "--gate=second", code=HELD).stdout.splitlines()
    assert held[-2] == 'HELD | second | host: one | at: site.yml:5 | raw: {"_raw_params":"true"}'
    assert held[-1].startswith(f"NEXT | playrunner procedure approve {project.journal}")
    project.procedure("approve")
    assert project.procedure("resume", "--format=agent").stdout.splitlines() == [
        "PLAY | one",
        "TASK | second",
        "changed | one",
        "REPLAYED | 1 results",
        "RECAP | one: ok=2 changed=2",
    ]


def test_a_huge_failure_is_kept_whole_even_where_the_cache_cannot_be_written(project, tmp_path):
    project.tasks("- raw: seq 200000; false")
    env = {"XDG_CACHE_HOME": project.path / "site.yml", "TMPDIR": tmp_path}
    run = project("play", "site.yml", "--format=agent", env=env, code=2)
    path = Path(run.stdout.splitlines()[-1].removeprefix("LOG | "))
    assert len(json.loads(path.read_text())["result"]["stdout"].split()) == 200000
    assert path.stat().st_mode & 0o077 == 0 and len(run.stdout) < 1000


def test_ansibles_own_errors_and_exit_code_come_through(project):
    project.tasks("- no_such_module:")
    assert "no_such_module" in project("play", "site.yml", "--format=agent", code=4).stderr


@pytest.mark.parametrize("version", ["oldest", "newest"])
def test_once_installed_a_plain_ansible_playbook_prints_the_same(playrunner, tmp_path, version):
    project = Project(playrunner, tmp_path / "project", core(version))
    project.tasks("- {name: break, raw: echo why; false}")
    env = {"ANSIBLE_LOG_PATH": tmp_path / "log"}
    ours = project("play", "site.yml", "--format=agent", env=env, code=2)
    project("agent", "install", "--agents", "ansible")
    plain = project("site.yml", program=project.bin / "ansible-playbook", env=env, code=2)
    assert (plain.stdout, plain.stderr) == (ours.stdout, ours.stderr)
    assert "stdout: why" in plain.stdout and plain.stdout.endswith("log.details.jsonl\n")


def test_a_runner_that_inherits_the_setting_gets_the_usual_text(project):
    project.tasks("- note: ran")
    project("agent", "install", "--plugin-only")
    plugins = project.playrunner.home / ".ansible/plugins/callback"
    env = {"ANSIBLE_STDOUT_CALLBACK": "playrunner_agent", "ANSIBLE_CALLBACK_PLUGINS": plugins}
    run = project("run", ".", "-p", "site.yml", program=project.bin / "ansible-runner", env=env)
    assert project.effects == ["ran"] and "PLAY RECAP" in run.stdout
