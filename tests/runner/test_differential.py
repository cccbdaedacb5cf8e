"""The same job under this runner and under ansible-runner 2.4.3 leaves the same artifacts."""

import json
import re
import shutil
from pathlib import Path

import pytest

from support import tools
from support.runner_jobs import INVENTORY, Job, ansible_environment, differences, program

PROJECT = Path(__file__).parent / "project"
CORES = {
    "usual": tools.ansible,
    "oldest": lambda: tools.venv("ansible-oldest"),
    "newest": tools.newest_ansible,
}
UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
VARYING = [
    (re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?"), "TIME"),
    (re.compile(r"\d:\d\d:\d\d\.\d+"), "DELTA"),
    (re.compile(r"j?\d{6,}\.\d+(-\d+-\d+)?"), "ID"),
    (
        re.compile(
            r"ansible-local-\w+|ssh-\w+/agent\.\d+|cp/[0-9a-f]{10}|__omit_place_holder__\w+"
        ),
        "TEMPORARY",
    ),
    (re.compile(r"generated_\w+\.json|\b[0-9a-f]{32}\b"), "GENERATED"),
]


def comparable(job):
    """The job's artifacts, with ids numbered in order and whatever varies by run removed."""
    events = job.events()
    hidden_lines = 0
    for event in events:
        # Under the stock runner, ansible-core 2.19 prints the message of a hidden task that fails.
        event["start_line"] -= hidden_lines
        if "hunter2" in event["stdout"]:
            error, fatal, rest = event["stdout"].partition("fatal:")
            event["stdout"], hidden_lines = fatal + rest, hidden_lines + error.count("\n")
        event["end_line"] -= hidden_lines
        data = event.get("event_data", {})
        data.pop("playrunner", None)
        for holder, name in ((event, "pid"), (data, "duration")):
            if name in holder:
                holder[name] = type(holder[name]).__name__
        assert "ansible_env" not in data.get("res", {}).get("ansible_facts", {})
    # A job that takes longer is polled more often.
    if any(event["event"] == "runner_on_async_ok" for event in events):
        events = [event for event in events if event["event"] != "runner_on_async_poll"]
        for event in events:
            del event["counter"], event["start_line"], event["end_line"]
    ids = {}
    text = UUID.sub(
        lambda id: ids.setdefault(id[0], f"ID{len(ids)}"), json.dumps(events, sort_keys=True)
    )
    for pattern, replacement in VARYING:
        text = pattern.sub(replacement, text)
    modes = {path.name: path.stat().st_mode for path in job.artifacts.iterdir()}
    return json.loads(text), modes, job.outcome()


def differ(playrunner, job, core, *arguments, files=None, code=0):
    """Runs both at the same path, compares them, and returns our events and both commands."""
    bin = CORES[core]()
    environment = {**ansible_environment(playrunner, bin), "JOB_ID": 7}
    results, commands = [], []
    for runner in (bin / "ansible-runner", program("ours")):
        shutil.rmtree(job.path)
        shutil.copytree(PROJECT, job.path / "project")
        for name, content in {"inventory": HOSTS, **(files or {})}.items():
            job.write(name, content)
        playrunner("run", job.path, "-i", 1, *arguments, program=runner, env=environment, code=code)
        results.append(comparable(job))
        commands.append(json.loads(job.read("command")))
    (expected, *their_rest), (events, *our_rest) = results
    assert not (found := list(differences(events, expected))), "\n".join(found[:20])
    assert our_rest == their_rest
    for command in commands:
        del command["env"]["ANSIBLE_CALLBACK_PLUGINS"]
    assert commands[0]["env"] == commands[1]["env"]
    assert commands[0]["cwd"] == commands[1]["cwd"]
    return job.events(), [command["command"] for command in commands]


HOSTS = (
    INVENTORY
    + INVENTORY.replace("one", "two")
    + "down ansible_ssh_executable=/bin/false ansible_python_interpreter=/usr/bin/python3\n"
)
every_core = pytest.mark.parametrize(
    "core",
    ["usual", *(pytest.param(core, marks=pytest.mark.exhaustive) for core in ("oldest", "newest"))],
)


@pytest.mark.parametrize("core", CORES)
def test_control_flow(playrunner, job, core):
    events, (theirs, ours) = differ(
        playrunner, job, core, "-p", "features.yml", "--forks", 1, code=4
    )
    assert ours == theirs
    assert "hunter2" not in json.dumps(events)
    added = {
        (event["event"], data["task"]): {
            name for name, value in data["playrunner"].items() if value
        }
        for event in events
        if "playrunner" in (data := event.get("event_data", {}))
    }
    assert added["runner_on_ok", "Secret"] == {"changed"}
    assert added["runner_on_failed", "Fails"] == {"rescued"}
    assert added["runner_item_on_failed", "Ignored loop"] == {"ignore_errors"}
    assert added["runner_on_ok", "Diff in check mode"] == {"changed", "check_mode"}
    assert ("runner_item_on_ok", "Host variables") in added
    assert events[-1]["event_data"]["artifact_data"] == {"answer": 42}


@every_core
def test_less_usual_tasks(playrunner, job, core):
    events, _ = differ(playrunner, job, core, "-p", "corners.yml", "--forks", 1, code=2)
    assert "hunter2" not in json.dumps(events) + job.read("stdout")


@every_core
def test_prompts_vault_async_and_ssh(playrunner, job, core, sshd, ssh_key):
    password = job.write("../vault-password", "vault key")
    vault = playrunner(
        *("encrypt_string", "--vault-password-file", password, "-n", "vaulted", "treasure"),
        program=tools.ansible() / "ansible-vault",
    )
    answers = {r"Colour:\s*?$": "teal", r"Vault password:\s*?$": "vault key"}
    files = {
        "inventory": f"{HOSTS}remote {sshd}\n",
        "env/extravars": vault.stdout,
        "env/cmdline": "--ask-vault-pass",
        "env/ssh_key": ssh_key.read_text(),
        "env/passwords": json.dumps({**answers, r"Enter passphrase for .*:\s*?$": "open sesame"}),
    }
    # The stock runner answers no long prompt, and this one holds the directory's path.
    short = Job(ssh_key.parent.parent / core[0])
    differ(playrunner, short, core, "-p", "modules.yml", files=files, code=2)
    assert "Both arrived: True" in short.read("stdout")
    assert "over ssh" in json.dumps(short.events())


@every_core
def test_a_tasks_warnings(playrunner, job, core):
    module = (tools.ROOT / "tests/accelerate/project/library/probe.py").read_text()
    tasks = [{"probe": {"do": "warn"}}]
    play = json.dumps([{"hosts": "one", "gather_facts": False, "tasks": tasks}])
    files = {"project/library/probe.py": module, "project/warn.yml": play}
    events, _ = differ(playrunner, job, core, "-p", "warn.yml", files=files)
    assert [event["event"] for event in events if "mind the gap" in event["stdout"]] == ["verbose"]
    compact = playrunner(
        *("run", job.path, "-p", "warn.yml", "--format=agent"),
        env=ansible_environment(playrunner, CORES[core]()),
    )
    assert compact.stdout.count("mind the gap") == 1


@every_core
def test_an_ad_hoc_command(playrunner, job, core):
    arguments = ["-m", "debug", "-a", "msg=hi", "--hosts", "one"]
    _, (theirs, ours) = differ(playrunner, job, core, *arguments)
    assert ours == theirs


@every_core
def test_a_role_with_the_users_own_callback(playrunner, job, core):
    files = {"env/envvars": "ANSIBLE_STDOUT_CALLBACK: minimal"}
    role = ["-r", "greet", "--roles-path", job.path / "project/roles", "--role-skip-facts"]
    differ(
        playrunner,
        job,
        core,
        *role,
        "--role-vars",
        "greeting=[1,'a']",
        "--hosts",
        "one",
        files=files,
    )
    assert "one | SUCCESS" in job.read("stdout")
    assert sorted(path.name for path in (job.path / "project").iterdir()) == sorted(
        p.name for p in PROJECT.iterdir()
    )


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("option", "variables"),
    [
        ("-vv", {"MAX_EVENT_RES": 200, "ANSIBLE_DISPLAY_ARGS_TO_STDOUT": True}),
        ("--cmdline=--check --diff", {}),
        ("--omit-event-data", {}),
        ("--only-failed-event-data", {}),
    ],
)
def test_options_that_change_events(playrunner, job, option, variables):
    files = {"env/envvars": json.dumps(variables)}
    differ(playrunner, job, "usual", "-p", "features.yml", option, files=files, code=4)
