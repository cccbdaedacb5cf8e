"""A host that misbehaves gives what it gives without `accelerate`, and nothing is left on it."""

import signal
import subprocess

import pytest

from support import tools
from support.accelerated import Outcome, cores
from support.binary import processes_of, wait_until
from support.ssh_host import free_port

WARM_UP = "\n- ping:\n- {ping: '', become: true}"
CUT = "pkill -KILL -f '^[s]shd..admin'"


def test_an_unreachable_host_stays_unreachable(trial, tmp_path):
    """With no port and the name localhost, it is still not this machine."""
    mark = tmp_path / "ran"
    closed = f"-F /dev/null -o HostName=127.0.0.1 -o Port={free_port()}"
    task = f"\n- command: touch {mark}\n  ignore_unreachable: true"
    place = {"ansible_host": "localhost", "ansible_port": None, "ansible_ssh_common_args": closed}
    # With pipelining, Ansible's own message depends on how soon ssh gives up.
    piped = trial.once(task, "--accelerate", ansible_pipelining=True, **place)
    for on in (trial.compare(task, **place), piped):
        assert [event["event"] for event in on.events].count("runner_on_unreachable") == 1
    assert not mark.exists()


@cores("usual")
@pytest.mark.parametrize("pipelining", [False, pytest.param(True, marks=pytest.mark.exhaustive)])
def test_a_connection_lost_in_mid_module(trial, version, pipelining):
    trial.use(version)
    tasks = f"""{WARM_UP}
- name: Cut
  shell: echo once >> /srv/work/count; sudo {CUT}; sleep 1; touch /srv/work/went-on
  ignore_unreachable: true
- command: sleep 2
- name: Count
  command: cat /srv/work/count
"""
    on = trial.compare(tasks, ansible_pipelining=pipelining)
    assert on.result("Cut")["event"] == "runner_on_unreachable"
    assert on["Count"]["stdout"] == "once"
    assert any("went-on" in line for line in on.files) == pipelining
    assert on.leftovers == []


@cores("usual")
def test_a_killed_sshd(trial, version):
    trial.use(version)
    tasks = f"""{WARM_UP}
- name: Kill
  shell: pkill -KILL -x sshd; sleep 1
  become: true
  ignore_unreachable: true
- name: After
  command: touch /srv/work/after
"""
    on = trial.compare(tasks)
    assert "Connection refused" in on["After"]["msg"]
    assert (on.status, on.leftovers) == (("failed", 4), [])


def test_a_reboot(trial):
    tasks = f"""{WARM_UP}
- name: Reboot
  reboot:
    reboot_command: /usr/bin/pkill -x sleep
    boot_time_command: cat /run/boot
  become: true
- ping:
- {{ping: '', become: true}}
"""
    on = trial.once(tasks, "--accelerate")
    assert on["Reboot"]["rebooted"]
    assert on.routes == {"warm": 4, "ordinary": {"reboot": 1}}


SPOILERS = {
    "read-only home": ("chmod 500 ~/.ansible/tmp", "Failed to create temporary directory"),
    "full home": ("rm -r ~/.ansible; ln -s /mnt/small ~/.ansible", "failed to transfer file"),
}


@pytest.mark.parametrize("fault", SPOILERS)
def test_a_home_that_cannot_take_the_module(trial, fault):
    spoil, message = SPOILERS[fault]
    tasks = f"""{WARM_UP}
- raw: {spoil}
- name: Module
  command: touch /srv/work/ran
  ignore_errors: true
  ignore_unreachable: true
- name: Copy
  copy: {{content: text, dest: /srv/work/copied}}
"""
    on = trial.compare(tasks)
    assert message in on["Module"]["msg"] and message in on["Copy"]["msg"]


def test_requiretty(trial):
    tasks = """
- name: With a terminal
  command: id -un
- name: Without
  command: id -un
  vars: {ansible_pipelining: true}
"""
    before = "echo 'Defaults requiretty' > /etc/sudoers.d/tty"
    on = trial.compare(tasks, before=before, ansible_become=True)
    assert on["With a terminal"]["stdout"] == "root"
    assert "must have a tty" in on["Without"]["module_stderr"]
    assert on.routes == {"warm": 1, "ordinary": {"become failed": 1}}


def test_a_missing_python_and_a_talkative_login(trial):
    tasks = """
- ping:
  vars: {ansible_python_interpreter: /usr/bin/python2}
  ignore_errors: true
- raw: sed -i '1i echo Welcome' ~/.bashrc
- ping:
"""
    reasons = trial.compare(tasks).routes["ordinary"]
    assert reasons == {"no Python 3.6 or later on Linux": 1, "raw": 1, "the login prints text": 1}


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("python", "version", "warm"),
    [("2.7", "oldest", 0), ("3.6", "oldest", 3), ("2.7", "usual", 0), ("3.6", "usual", 0)],
)
def test_an_old_python(trial, python, version, warm):
    trial.use(version)
    prefix = tools.conda(f"python-{python}").parent
    trial.host.options += (f"--volume={prefix}:/opt/old:ro",)
    tasks = """
- block:
    - copy: {content: text, dest: /srv/work/copied}
    - {probe: '', become: true}
    - probe: {do: leave_open, name: /srv/work/unclosed}
  ignore_errors: true
"""
    on = trial.compare(tasks, ansible_python_interpreter=f"/opt/old/bin/python{python}")
    assert on.routes["warm"] == warm


def test_a_task_that_times_out_runs_on_as_it_would(trial):
    tasks = f"""{WARM_UP}
- name: Slow
  shell: sleep 3; touch /srv/work/late
  timeout: 2
  ignore_errors: true
- wait_for: {{path: /srv/work/late, timeout: 30}}
"""
    on = trial.once(tasks, "--accelerate")
    assert on.result("Slow")["event"] == "runner_on_failed"
    assert (on.status, on.leftovers) == (("successful", 0), [])


@pytest.mark.parametrize(
    "variables",
    [
        {"ansible_become": True},
        {"ansible_become": True, "ansible_become_user": "app"},
        {"ansible_pipelining": True},
    ],
)
def test_a_cancel_leaves_nothing(trial, variables):
    tasks = f"{WARM_UP}\n- shell: touch /srv/work/began; sleep 600 & sleep 601"
    with trial.host as host:
        with trial.playrunner.start(*trial.prepare(tasks, **variables), "--accelerate") as job:
            wait_until(lambda: len(host.files()) > 1)
            job.send_signal(signal.SIGTERM)
        assert trial.job.outcome() == ("canceled", 254)
        assert processes_of(trial.playrunner.home) == []
        trial.wait_until_tidy()


def test_a_killed_controller_leaves_nothing(trial):
    tasks = f"{WARM_UP}\n- command: touch /srv/work/began\n- pause: {{seconds: 9}}"
    with trial.host as host:
        trial.prepare(tasks)
        arguments = ["play", "--accelerate", "project/play.yml", "-i", "inventory"]
        options = {"cwd": trial.job.path, "stdout": subprocess.DEVNULL, "start_new_session": True}
        with trial.playrunner.start(*arguments, **options) as ansible:
            wait_until(lambda: len(host.files()) > 1)
            ansible.kill()
        trial.wait_until_tidy()


def test_tasks_for_one_host_at_once(trial):
    """More of them than it is given channels for."""
    tasks = "\n- ping:\n- shell: sleep 2; echo {{ inventory_hostname }} >> /srv/work/names"
    with trial.host as host:
        arguments = trial.prepare(tasks)
        names = [f"alias{number}" for number in range(6)]
        trial.job.write("inventory", host.inventory(*names))
        trial.playrunner(*arguments, "--accelerate", "--forks=6")
        assert sorted(host.sh("cat /srv/work/names").split()) == names
        assert Outcome(trial.job, host).routes["warm"] >= 5
