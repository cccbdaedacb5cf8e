"""Stepping through a run, reviewing and inspecting, from Python."""

import pytest

from support.procedure_project import Project

TASKS = """
    - name: Check
      raw: echo checked >> effects
      register: check
    - name: Deploy
      note: deployed
      when: check.rc == 0
    - name: Tidy
      note: tidied
"""


@pytest.fixture
def project(playrunner, tmp_path):
    project = Project(playrunner, tmp_path / "project")
    project.tasks(TASKS)
    return project


def start(client, project, **options):
    arguments = ("site.yml", "-i", "inventory.ini")
    return client.play(*arguments, journal="journal", cwd=project.path, actor="robot", **options)


def test_step_decide_and_fork(client, project, tmp_path):
    run = start(client, project)
    assert (run.state, run.rc, run.pending.task, project.effects) == ("held", 75, "Check", [])
    assert run.approve("looks fine").pending.task == "Deploy"
    assert run.step(1)["result"]["rc"] == 0
    # Another program can take the run up.
    run = client.Procedure("journal", actor="robot")
    assert (run.state, run.pending.task) == ("held", "Deploy")
    run.skip().approve()
    assert (client.Procedure("journal").state, client.Procedure("journal").rc) == ("finished", 0)
    with pytest.raises(client.Error, match="absent"):
        client.Procedure("absent")
    assert (run.state, run.rc, project.effects) == ("finished", 0, ["checked", "tidied"])
    decisions = [it["decision"] for it in run.log() if it["entry"] == "decided"]
    assert decisions == ["approve", "skip", "approve"]

    simulated = run.fork(1, {"rc": 1, "failed": False})
    skipped = [it for it in simulated.events if it["event"] == "runner_on_skipped"]
    assert [it["event_data"]["task"] for it in skipped] == ["Deploy"]
    with pytest.raises(client.Error, match="a simulation has no journal"):
        simulated.approve()
    live = run.fork(1, into=tmp_path / "second").approve().abort()
    assert (live.state, project.effects) == ("aborted", ["checked", "tidied", "deployed"])


def test_a_denial_is_a_result_and_a_refusal_is_an_error(client, project):
    with pytest.raises(client.Error, match="Nothing"):
        start(client, project, gates=["Nothing*"])
    heard = []
    run = start(client, project, gates="Deploy", event_handler=heard.append)
    assert heard == run.events
    original = (project.path / "site.yml").read_text()
    project.write("site.yml", original + "# edited\n")
    with pytest.raises(client.Error, match="site.yml"):
        run.resume()
    project.write("site.yml", original)
    assert (run.deny().state, run.rc, project.effects) == ("finished", 2, ["checked"])


def test_inspect_and_review(client, project, repo):
    project.tasks("- debug: {msg: '{{ colour }} {{ size }}'}")
    found = client.inspect(project.path / "site.yml", extravars={"size": 1})
    assert found["undefined_variables"] == ["colour"]
    repo.commit({"app.py": "<<<<<<< ours\na = 1\n=======\na = 2\n>>>>>>> theirs\n"})
    result = client.review(
        repo=repo.path, provider="rules", no_sandbox=True, fail_on_regressions=True
    )
    assert result["targets"][0]["findings"]
    with pytest.raises(client.Error, match="--colour"):
        client.review(colour="teal")
