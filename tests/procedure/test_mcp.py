"""`playrunner mcp`, driven by the official Python client."""

import contextlib
import json
import subprocess
from pathlib import Path

from support import tools
from support.binary import BINARY, DEADLINE
from support.procedure_project import files_holding

RELEASE = """
    - {name: Fetch, raw: "printf 'hush-%s' value", register: token, no_log: true}
    - name: Deploy
      raw: echo deploy {{ version | default('') | quote }} >> effects; test {{ token.stdout }}
    - {name: Probe, raw: cat health, register: health}
    - {name: Verify, assert: {that: "'good' in health.stdout"}}
    - name: Announce
      note: announce
"""


class Client:
    def __init__(self, process):
        self.process, self.answers = process, []
        self.tools = json.loads(process.stdout.readline())

    def text(self, tool, refused=False, **arguments):
        print(json.dumps([tool, arguments]), file=self.process.stdin, flush=True)
        is_error, text = json.loads(self.process.stdout.readline())
        self.answers.append(text)
        assert is_error == refused, text
        return text

    def __call__(self, tool, refused=False, **arguments):
        answer = json.loads(self.text(tool, refused, **arguments))
        while answer.get("state") == "running":
            answer = self("run_status", run=answer["run"])
        return answer


@contextlib.contextmanager
def serve(playrunner, cwd, *arguments):
    python = tools.venv("mcp") / "python"
    relay = [Path(__file__).with_name("mcp_client.py"), BINARY, "mcp", *arguments]
    options = {"stdin": subprocess.PIPE, "stderr": None}
    with playrunner.start(*relay, program=python, cwd=cwd, **options) as process:
        try:
            yield Client(process)
        finally:
            process.communicate(timeout=DEADLINE)


def test_a_client_drives_a_gated_run_to_its_end_across_servers(project):
    project.tasks(RELEASE)
    project.write("health", "good")
    project.write("other.yml", "- hosts: all")
    server = (project.playrunner, project.path, "site.yml", "--gate=Deploy", "--variable=version")
    with serve(*server) as first:
        assert first("list_playbooks")["playbooks"] == ["site.yml"]
        assert "Deploy" in first("inspect_playbook", playbook="site.yml")["tasks"]
        assert "not served" in first("start_run", True, playbook="other.yml")["refused"]
        forged = first("start_run", True, playbook="site.yml", variables={"health": "good"})
        assert 'Those that may are ["version"]' in forged["refused"]
        held = first("start_run", playbook="site.yml", variables={"version": "{{ 6*7 }}"})
        assert (held["state"], held["pending"]["task"], project.effects) == ("held", "Deploy", [])
    with serve(*server) as client:
        run, moves = held["run"], ["decide(gate=1, decision=approve|deny|skip|abort)"]
        assert client("list_playbooks")["runs"][0]["run"] == run
        assert client("resume_run", True, run=run)["valid_moves"] == moves
        assert client("decide", True, run=run, gate=2, decision="approve")["valid_moves"] == moves
        assert "no run" in client("run_status", True, run="../mcp")["refused"]
        done = client("decide", run=run, gate=1, decision="approve", reason="planned")
        assert (done["state"], done["exit_code"]) == ("succeeded", 0)
        assert project.effects == ["deploy {{ 6*7 }}", "announce"]
        assert "finished" in client("decide", True, run=run, gate=1, decision="approve")["refused"]
        log = client("run_log", run=run)
        assert log["registered_at_step"] == {"one": {"token": 1, "health": 3}}
        assert any("via MCP: planned" in line for line in log["lines"])
        results = [client("run_log", run=run, step=step)["result"] for step in (1, 2, 3)]
        assert results[0] == "hidden by no_log" and results[2]["stdout"] == "good"
    answers = first.answers + client.answers
    assert "hush-value" not in "".join(answers) and max(map(len, answers)) < 1200
    assert not files_holding("hush-value", project.path.parent)


def test_a_client_cannot_pass_a_failed_verification(project):
    project.tasks(RELEASE)
    project.write("health", "bad")
    server = (project.playrunner, project.path, "site.yml", "--gate=Verify", "--allow-live-fork")
    with serve(*server) as client:
        run = client("start_run", playbook="site.yml")["run"]
        skipping = client("decide", True, run=run, gate=1, decision="skip")
        assert skipping["valid_moves"] == ["decide(gate=1, decision=approve|deny|abort)"]
        invented = client("decide", True, run=run, gate=1, decision="approve", task="Announce")
        assert invented["valid_moves"] == skipping["valid_moves"]
        assert client("step", True, run=run)["valid_moves"] == skipping["valid_moves"]
        failed = client("decide", run=run, gate=1, decision="approve")
        assert failed["state"] == "failed" and "assertion: 'good' in" in failed["output"]
        client("resume_run", True, run=run)
        edit = {"run": run, "at": 3, "result": {"stdout": "good"}}
        assert "only be simulated" in client("fork_run", True, live=True, **edit)["refused"]
        assert client("fork_run", **edit)["would_run"]["task"] == "Announce"
        assert client("fork_run", run=run, at=4, live=True)["state"] == "failed"
    assert project.effects == ["deploy "]


def test_a_client_skips_no_probe_and_sees_no_hidden_value_that_is_printed(project):
    project.tasks("""
        - {raw: "printf 'hush-%s' value", register: token, no_log: true}
        - {name: Probe, raw: "echo refused {{ token.stdout }}; false", register: health}
    """)
    with serve(project.playrunner, project.path, "site.yml", "--gate=Probe") as client:
        run = client("start_run", playbook="site.yml")["run"]
        client("decide", True, run=run, gate=1, decision="skip")
        assert "refused ********" in client("decide", run=run, gate=1, decision="approve")["output"]
    assert "hush-value" not in "".join(client.answers)


def test_a_hidden_value_stays_hidden_when_it_is_escaped_or_clipped(project):
    project.write("secrets", 'hush"a\\b\nhush-' + "x" * 800 + "\n")
    project.tasks("""
        - {raw: cat secrets, register: token, no_log: true}
        - debug: {var: token}
        - {raw: "true {{ item | quote }}", loop: "{{ [token.stdout_lines] }}"}
        - {fail: {msg: "no {{ token.stdout }}"}, ignore_errors: true, name: "{{ 'Fail' }}"}
    """)
    with serve(project.playrunner, project.path, "site.yml", "--gate=Deplyo") as client:
        done = client("start_run", playbook="site.yml")
    assert (done["state"], done["gates_that_matched_nothing"]) == ("failed", ["Deplyo"])
    assert "********…" in "".join(client.answers)
    assert "hush" not in "".join(client.answers)


def test_a_hidden_value_stays_hidden_when_it_is_encoded(project):
    project.write("secrets", "hush&hush/1")
    project.tasks("""
        - {raw: cat secrets, register: token, no_log: true}
        - debug: {msg: "<{{ token.stdout | b64encode }}> <{{ token.stdout | urlencode }}>"}
    """)
    with serve(project.playrunner, project.path, "site.yml") as client:
        client("start_run", playbook="site.yml")
    assert "<********=> <********>" in "".join(client.answers)


def test_a_gate_may_be_meant_for_another_of_the_playbooks(project):
    project.tasks("- {name: Deploy, raw: 'true'}")
    project.write("other.yml", "- {hosts: one, gather_facts: false, tasks: [raw: 'true']}")
    served = ["site.yml", "other.yml", "--gate=Deploy"]
    with serve(project.playrunner, project.path, *served) as client:
        assert client("start_run", playbook="other.yml")["state"] == "succeeded"


def test_a_client_reviews_a_change(playrunner, repo, model):
    repo.commit({"app.py": "x = 1\n"})
    repo.commit({"app.py": "x = 2\n"})
    with serve(playrunner, repo.path) as client:
        kind, _, verdict, *_ = client.text("review_change").split(" | ")
        assert (kind, verdict) == ("REVIEW", "READY_FOR_HUMAN_REVIEW")
        assert "no-such" in client.text("review_change", True, commit="no-such")
        assert "only one of" in client.text("review_change", True, base="main", staged=True)
        repo.write({"new.py": "<" * 7 + " HEAD\na\n" + "=" * 7 + "\nb\n" + ">" * 7 + " b\n"})
        assert "new.py" in client.text("review_change", uncommitted=True)
