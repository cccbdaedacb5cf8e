"""With `accelerate` on or off, a job has the same events, recap and files."""

import json

import pytest

from support.accelerated import BETWEEN, cores
from support.ssh_host import PASSWORD

PACKAGE = """
mkdir -p /srv/deb/DEBIAN /srv/deb/usr/lib/python3/dist-packages; cd /srv
echo 'VALUE = 42' > deb/usr/lib/python3/dist-packages/greeting.py
printf 'Package: greeting\\nVersion: 1\\nArchitecture: all\\nMaintainer: x\\nDescription: x\\n' \\
  > deb/DEBIAN/control
dpkg-deb --build deb greeting.deb
"""


@cores("oldest", "newest", exhaustive=["usual", "2.16", *BETWEEN])
def test_modules(trial, version):
    trial.use(version)
    on = trial.compare("modules.yml")
    assert on.status == ("successful", 0)
    other = "another interpreter or kind of module"
    assert on.routes == {"warm": 16, "ordinary": {"raw": 1, "script": 1, other: 1, "async": 1}}
    assert on.summary.startswith("16 warm, 4 ordinary (1: raw; ")
    assert on["Handler"]["stdout"] == "root"
    assert [item["rc"] for item in on["Environment"]["results"]] == [0, 0]
    assert [item["was_polluted"] for item in on["Probe"]["results"]] == [False, False]
    assert any(line.startswith("./app.txt f app:app ") for line in on.files)
    assert "hunter2" not in json.dumps(on.events)
    assert on.leftovers == []


@cores()
def test_modules_with_pipelining(trial, version):
    trial.use(version)
    on = trial.compare("modules.yml", ansible_pipelining=True)
    assert on["Probe"]["results"][0]["terminals"] == [False] * 3
    assert on.routes["warm"] >= 15


@cores("usual")
def test_a_host_that_changes_under_the_play(trial, version):
    trial.use(version)
    on = trial.compare("changes.yml", before=PACKAGE)
    assert on.result("Missing")["event"] == "runner_on_failed"
    assert (on["Installed"]["value"], on["User site"]["value"]) == (42, 7)
    assert on["Root's groups"]["stdout"] == "root crew"
    assert on["Groups on a new connection"]["stdout"] == "admin crew"
    assert [item["stdout"] for item in on["Colour"]["results"]] == ["-ish", "teal-ish"]
    assert on["Site"]["stdout"] == "north"
    assert on["Remove the user"]["changed"]
    assert "Missing sudo password" in on["No longer root"]["msg"]
    assert on.routes == {"warm": 16, "ordinary": {"become failed": 1}}


@cores("usual", exhaustive=["oldest", "newest", "2.16", *BETWEEN])
def test_the_local_connection(trial, version, tmp_path):
    trial.use(version)
    tasks = f"""
        - probe:
          loop: [1, 2]
        - copy: {{content: here, dest: copied}}
        - name: Environment
          shell: env | grep -v -e _JOB_ -e CALLBACK_PLUGINS= | sort; cat copied; echo > /dev/tty
          ignore_errors: true
        - file: {{path: {tmp_path}/absent}}
          ignore_errors: true
    """
    on = trial.compare(tasks, ansible_connection="local")
    assert on.routes == {"warm": 4, "ordinary": {}}
    assert on["Environment"]["stdout"].endswith("here")


@cores("usual")
def test_a_become_password(trial, version):
    trial.use(version)
    tasks = """
        - name: First
          command: id -un
        - name: Second
          command: id -un
        - name: Wrong
          command: id -un
          vars: {ansible_become_password: wrong}
          ignore_errors: true
    """
    login = {"ansible_user": "careful", "ansible_become_password": PASSWORD}
    on = trial.compare(tasks, ansible_become=True, **login)
    assert on["Second"]["stdout"] == "root"
    assert "Incorrect sudo password" in on["Wrong"]["msg"]
    assert on.routes == {"warm": 1, "ordinary": {"the first use of a become password": 2}}


@pytest.mark.parametrize(
    ("sudo", "left"),
    [("use_pty", "1"), pytest.param("!use_pty", "0", marks=pytest.mark.exhaustive)],
)
def test_a_process_left_in_the_background(trial, sudo, left):
    tasks = """
        - ping:
        - shell: sleep 71 >/dev/null 2>&1 & sleep 0.2
        - name: Count
          shell: sleep 0.5; pkill -cf '^sleep 71'; true
    """
    before = f"echo 'Defaults {sudo}' > /etc/sudoers.d/terminal"
    on = trial.compare(tasks, before=before, ansible_become=True)
    assert (on["Count"]["stdout"], on.routes["warm"]) == (left, 3)


@pytest.mark.exhaustive
def test_an_ssh_password(trial):
    tasks = "\n- ping:\n- ping:"
    login = {"ansible_user": "careful", "ansible_password": PASSWORD}
    on = trial.compare(tasks, ansible_ssh_private_key_file="", **login)
    assert (on.status, on.routes["warm"]) == (("successful", 0), 2)


def test_what_cannot_be_warm_says_why(trial):
    cases = {
        "SSH has no ControlPersist": {"ansible_ssh_args": "-C"},
        "ssh is asked for a terminal": {"ansible_ssh_extra_args": "-tt"},
        "SSH retries can repeat a module": {"ansible_ssh_retries": 2},
        "become with su": {"ansible_become_method": "su", "ansible_user": "root"},
        "sudo with other options": {"ansible_become_flags": "-i"},
        "the interpreter is a wrapper": {"ansible_python_interpreter": "/opt/python3"},
    }
    tasks = "".join(
        f"\n- {{ping: '', become: true, become_user: app, vars: {json.dumps(variables)}}}"
        for variables in cases.values()
    )
    wrapper = "printf '#!/bin/sh\\nexec python3 \"$@\"' > /opt/python3; chmod +x /opt/python3"
    routes = trial.once(tasks, "--accelerate", before=wrapper).routes
    assert routes == {"warm": 0, "ordinary": dict.fromkeys(cases, 1)}
