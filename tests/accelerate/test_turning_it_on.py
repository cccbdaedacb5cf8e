"""The ways to ask for `accelerate`, and gates and the journal with it."""

import json
import shutil

import pytest

from support import tools
from support.accelerated import cores
from support.binary import wait_until
from support.procedure_project import HELD, Project
from support.runner_jobs import Job, ansible_environment, last_status, messages

WARM = "accelerate: 1 warm, 0 ordinary"


@pytest.fixture
def job(playrunner, tmp_path):
    playrunner.env.update(ansible_environment(playrunner, tools.ansible()))
    job = Job(tmp_path / "job")
    job.arguments = job.playbook([{"ping": None}])
    return job


@pytest.mark.parametrize(
    ("files", "env", "expected"),
    [
        ({"env/settings": "accelerate: yes"}, {}, WARM),
        ({"env/extravars": "playrunner_accelerate: true"}, {}, WARM),
        ({}, {"PLAYRUNNER_ACCELERATE": 1}, WARM),
        ({"env/settings": "accelerate: 'false'"}, {"PLAYRUNNER_ACCELERATE": 1}, None),
        ({"env/extravars": "playrunner_accelerate: no"}, {"PLAYRUNNER_ACCELERATE": 1}, None),
        ({"env/extravars": "playrunner_accelerate: fast"}, {}, "must be true or false, not 'fast'"),
        ({"env/extravars": "playrunner_acclerate: true"}, {}, "Did you mean"),
    ],
)
def test_a_jobs_settings(playrunner, job, files, env, expected):
    for name, text in files.items():
        job.write(name, text)
    output = playrunner("run", *job.arguments, env=env).stdout
    assert expected in output if expected else "accelerate" not in output
    assert job.events()[-1]["event"] == "playbook_on_stats"


def test_a_setting_that_is_not_a_boolean(playrunner, job):
    job.write("env/settings", "accelerate: fast")
    assert "accelerate must be true or false" in playrunner("run", *job.arguments, code=1).stderr
    job.write("env/settings", "acclerate: true")
    assert "Did you mean accelerate?" in playrunner("run", *job.arguments, code=1).stderr


def test_a_worker(playrunner, job):
    stream = playrunner("transmit", *job.arguments, "--accelerate", text=False).stdout
    results = playrunner("worker", input=stream, text=False).stdout
    [stats] = [it for it in messages(results) if it.get("event") == "playbook_on_stats"]
    assert stats["event_data"]["playrunner"] == {"accelerate": {"warm": 1, "ordinary": {}}}
    assert last_status(results)["status"] == "successful"


def test_play_and_the_alias_under_the_stock_runner(playrunner, job, tmp_path):
    play = ["play", job.path / "project/play.yml", "-i", job.path / "inventory", "--accelerate"]
    assert WARM in playrunner(*play).stdout
    assert "ROUTES | warm: 1\n" in playrunner(*play, "--format=agent").stdout
    playrunner("link", tmp_path / "bin", "--only", "ansible-playbook")
    job.write("env/extravars", "playrunner_accelerate: true")
    env = {"PATH": f"{tmp_path}/bin:{playrunner.env['PATH']}"}
    playrunner("run", *job.arguments, program=tools.ansible() / "ansible-runner", env=env)
    assert WARM in job.read("stdout")


def test_an_untested_core_turns_it_off(playrunner, job, tmp_path):
    [package] = tools.ansible().parent.glob("lib/*/site-packages/ansible")
    copy = shutil.copytree(package, tmp_path / "future/ansible")
    release = (copy / "release.py").read_text()
    (copy / "release.py").write_text(release + "\n__version__ = '2.99.0'\n")
    done = playrunner("run", *job.arguments, "--accelerate", env={"PYTHONPATH": copy.parent})
    assert "accelerate is off: it was tested with ansible-core 2.14 to 2.22" in done.stdout
    assert "playrunner" not in job.events()[-1]["event_data"]


@cores("usual", exhaustive=["2.16", "newest"])
@pytest.mark.parametrize("accelerate", [True, pytest.param(False, marks=pytest.mark.exhaustive)])
def test_a_journal_over_ssh_with_become(trial, tmp_path, version, accelerate):
    trial.use(version)
    project = Project(trial.playrunner, tmp_path / "project", trial.bin)
    for name in ("ANSIBLE_PIPELINING", "ANSIBLE_REMOTE_TMP", "ANSIBLE_ASYNC_DIR"):
        del trial.playrunner.env[name]
    tasks = """
        - shell: id -un | tee -a /srv/work/effects
          register: first
        - name: Deploy
          shell: echo "deploy for {{ first.stdout }}" >> /srv/work/effects
        - shell: echo slow >> /srv/work/effects; sleep 2
        - copy: {content: "{{ first.stdout }}", dest: /srv/work/last}
          become_user: app
    """
    project.tasks(tasks, hosts="all", become=True)
    project.write("inventory.ini.json", trial.host.inventory())

    def effects():
        return host.sh("cat /srv/work/effects").splitlines()

    with trial.host as host:
        options = ["-i", "inventory.ini.json", *["--accelerate"] * accelerate]
        held = project.play("--gate=Deploy", *options, code=HELD).stdout
        assert ("accelerate: 1 warm" in held) == accelerate
        assert (effects(), host.leftovers()) == (["root"], [])
        project.procedure("approve")
        with project.start("procedure", "resume", project.journal) as paused:
            wait_until(lambda: "slow" in effects())
            paused.terminate()
        assert paused.returncode == 130
        last = project.procedure("resume", "--in-doubt=rerun", "--format=json").stdout
        assert effects() == ["root", "deploy for root", "slow"]
        assert host.sh("stat -c %U /srv/work/last; cat /srv/work/last") == "app\nroot"
        routes = json.loads(last.splitlines()[-1])["event_data"].get("playrunner")
        assert routes == ({"accelerate": {"warm": 1, "ordinary": {}}} if accelerate else None)
        assert host.leftovers() == []
    project.procedure("verify")
