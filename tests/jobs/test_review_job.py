"""A review as an AWX job: stock transmit, our worker, stock process. Ansible is not on PATH."""

import json
import signal
import threading

import pytest

from support.binary import BINARY, DEADLINE, Playrunner
from support.jobs_controller import DEFECT, JOB_ID, STAGES, Job, commit_a_defect, unsafe
from support.repos import Repo
from support.stub_model import StubModel, finding, reporting


def work(job, playrunner, *options, **more):
    runner = job.directory.with_name("runner")
    worker = [BINARY, "worker", f"--private-data-dir={runner}", *options]
    return job.run(worker, playrunner.env, **more)


@pytest.fixture
def launch(tmp_path, playrunner, repo, model):
    """Reviews a commit that has a defect. The model's key comes as a credential would."""
    variables = commit_a_defect(repo, model)
    credential = {name: playrunner.env.pop(name) for name in model.env}

    def launch(extra=None, *worker_options, env=credential, on_event=lambda *_: None, **options):
        job = Job(tmp_path / "job", {**variables, **(extra or {})}, env, **options)
        return work(job, playrunner, *worker_options, on_event=on_event)

    return launch


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    scratch = tmp_path_factory.mktemp("awx")
    with StubModel() as model:
        variables = commit_a_defect(Repo(scratch / "project"), model)
        job = Job(scratch / "job", {**variables, "fail_on_regressions": "false"}, model.env)
        result = work(job, Playrunner(scratch / "home"))
        model.shutdown()
    return result


def test_the_starting_status_has_what_awx_saves(result):
    starting = result.statuses[0]
    assert starting["status"] == "starting"
    assert starting["command"][0] == "ansible-playbook"
    assert starting["command"][-1] == "review.yml"
    assert any(word.endswith("/runner/inventory/hosts") for word in starting["command"])
    assert starting["cwd"].endswith("/runner/project")
    assert starting["env"]["AWX_PRIVATE_DATA_DIR"].endswith("/job")


def test_the_last_status_is_the_outcome(result):
    assert [s["status"] for s in result.statuses] == ["starting", "running", "successful"]
    assert result.stream.rstrip().endswith(b'{"eof": true}')


def test_an_error_status_explains_itself(tmp_path, playrunner):
    job = Job(tmp_path / "job")
    worker = playrunner("worker", input=job.transmit()[:-200], text=False, code=None)
    (tmp_path / "stream").write_bytes(worker.stdout + worker.stderr)
    with (tmp_path / "stream").open("rb") as stream:
        result = job.process(stream)
    assert result.status == "error"
    assert "stream" in result.statuses[-1]["job_explanation"]


def test_each_event_is_one_that_awx_keeps(result):
    line = 0
    for counter, event in enumerate(result.events, 1):
        assert event["counter"] == counter
        assert event["job_id"] == JOB_ID
        assert event["start_line"] == line
        line = event["end_line"]
        assert line - event["start_line"] >= len(event["stdout"].splitlines())
        assert "\n" not in event["stdout"].replace("\r\n", ""), "AWX breaks lines only at CRLF"
        assert len(event["stdout"].encode()) <= 1024, "AWX's output view would cut it"
        assert event["event_data"].get("host", "localhost") == "localhost"
    assert len({event["uuid"] for event in result.events if event["uuid"]}) == len(result.events)


def test_stats_come_once_and_last_with_one_host(result):
    [stats] = result.data("playbook_on_stats")
    assert result.events[-1]["event"] == "playbook_on_stats"
    assert stats["processed"] == {"localhost": 1}
    assert stats["ok"] == {"localhost": len(result.data("runner_on_ok"))}
    assert stats["failures"] == stats["dark"] == stats["changed"] == {}


def test_each_event_names_its_parent(result):
    seen = {}
    parents = {
        "playbook_on_play_start": {"playbook_on_start"},
        "playbook_on_task_start": {"playbook_on_play_start"},
        "playbook_on_stats": {"playbook_on_start"},
        "verbose": {"playbook_on_play_start", "playbook_on_task_start"},
    }
    for event in result.events:
        if seen:
            expected = parents.get(event["event"], {"playbook_on_task_start"})
            assert seen[event["parent_uuid"]] in expected
        seen[event["uuid"]] = event["event"]
    assert result.events[0]["event"] == "playbook_on_start"
    assert {*parents, "runner_on_start", "runner_on_ok"} - {"verbose"} <= {*seen.values()}


def test_the_verdict_is_the_jobs_artifact(result):
    verdict = result.verdict
    assert (verdict["schema"], verdict["status"], verdict["truncated"]) == (1, "ok", False)
    assert verdict["check_conclusion"] == "failure"
    [target] = verdict["targets"]
    assert (target["verdict"], target["score"]) == ("NEEDS_CHANGES", 96.7)
    [comment] = target["comments"]
    place = (comment["path"], comment["line"], comment["side"], comment["severity"])
    assert place == ("app.py", 2, "RIGHT", "Major")
    assert "Divides by zero" in comment["body"]
    with open(verdict["ci_result_file"]) as saved:
        assert json.load(saved) == verdict


def test_the_reports_come_back_in_the_artifacts_zip(result):
    assert (result.artifacts / "rc").read_text() == "0"
    [report] = result.artifacts.glob("reviews/*/findings.md")
    assert "Divides by zero" in report.read_text()
    assert json.loads(report.with_name("summary.json").read_text())["verdict"] == "NEEDS_CHANGES"
    last_run = json.loads((result.artifacts / "reviews/last_run.json").read_text())
    assert last_run["run_id"] == result.verdict["run_id"]


def test_each_stage_is_a_task_with_the_keys_that_navigator_needs(result):
    assert [stage for stage in result.stages if stage in STAGES] == STAGES
    assert result.tasks[0].startswith("project#")
    assert result.tasks[-1] == "Review the targets"
    [play] = result.data("playbook_on_play_start")
    started = {data["task_uuid"]: data for data in result.data("runner_on_start")}
    for data in result.data("runner_on_ok"):
        start = started.pop(data["task_uuid"])
        for key in ("play", "task", "task_action", "host"):
            assert data[key] == start[key]
        assert data["play_uuid"] == start["play_uuid"] == play["uuid"]
        assert data["duration"] >= 0 and data["res"]["msg"]
    assert not started


def test_a_tripped_gate_fails_the_job_and_still_publishes_the_verdict(launch):
    result = launch()
    assert result.status == "failed"
    assert (result.artifacts / "rc").read_text() == "2"
    [failed] = result.data("runner_on_failed")
    assert (failed["ignore_errors"], failed["res"]["msg"]) == (False, "1 NEEDS_CHANGES")
    assert result.data("playbook_on_stats")[0]["failures"] == {"localhost": 1}
    assert result.verdict["targets"][0]["verdict"] == "NEEDS_CHANGES"


def test_a_clean_review_concludes_in_success(launch, model):
    model.answer = reporting()
    result = launch()
    assert (result.status, result.verdict["check_conclusion"]) == ("successful", "success")


def test_the_output_shows_every_finding_though_the_artifact_is_limited(launch, repo, model):
    lines = [f"value_{n} = load_{n}()" for n in range(40)]
    repo.commit({"many.py": "\n".join(lines) + "\n"})
    found = [
        finding("many.py", n + 1, line, severity="Nit", description=f"Remark{n}x on item{n}y.")
        for n, line in enumerate(lines)
    ]
    found[-1]["severity"] = "Major"
    model.answer = reporting(*found)
    result = launch()
    assert all(f"Remark{n}x" in result.text for n in range(40))
    comments = result.verdict["targets"][0]["comments"]
    assert (len(comments), result.verdict["truncated"]) == (30, True)
    assert comments[0]["severity"] == "Major"


def test_variables_come_from_credentials_and_surveys(launch, model):
    injected = {"env/tmp1a2b": unsafe({"review_extra_notes": "Mind {{ this }} text."})}
    survey = {"review_verify_enabled": "False", "review_max_cost_usd": "", "post_results": "no"}
    result = launch(survey, cmdline="-e @/runner/env/tmp1a2b", files=injected)
    assert result.verdict["status"] == "ok"
    assert "Mind {{ this }} text." in model.prompt("review")
    assert not model.requests("verify")


def test_the_key_is_in_nothing_that_comes_back(result):
    assert b"stub-model-key" not in result.stream
    for path in result.artifacts.rglob("*"):
        assert path.is_dir() or "stub-model-key" not in path.read_text()


@pytest.mark.parametrize(
    ("variables", "options", "advice"),
    [
        ({}, {"env": {}}, "ANTHROPIC_API_KEY"),
        ({"agent_family": "claude"}, {}, "ANTHROPIC_API_KEY"),
        ({"review_extra_note": "x"}, {}, "Did you mean `review_extra_notes`?"),
        ({"post_result": "true"}, {}, "Did you mean `post_results`?"),
        ({"commit_sha": "no-such-ref"}, {}, "no-such-ref"),
        ({"review_verify_enabled": "maybe"}, {}, "true or false"),
    ],
)
def test_bad_input_fails_the_job_and_says_what_to_change(launch, variables, options, advice):
    result = launch(variables, **options)
    assert result.status == "failed"
    assert result.text.count(advice) == 1, result.text
    assert result.verdict["check_conclusion"] == "failure"
    assert result.events[-1]["event"] == "playbook_on_stats"


def test_a_refused_key_is_never_a_clean_review(launch, model):
    model.answer = lambda *_: 401
    result = launch()
    assert result.status == "failed"
    assert result.verdict["targets"][0]["verdict"] == "INCOMPLETE"
    assert "401" in result.text


def hold_the_model(model):
    """Keeps every answer back until the returned event is set."""
    release, answer = threading.Event(), model.answer
    model.answer = lambda *asked: release.wait(DEADLINE) and answer(*asked)
    return release


def test_a_long_call_sends_progress_events_and_keepalives(launch, model):
    release = hold_the_model(model)

    def on_event(event, worker):
        if "Still working" in event["stdout"] and "lenses" in event["stdout"]:
            release.set()

    result = launch({}, "--keepalive-seconds=1", on_event=on_event, settings={"idle_timeout": 6})
    assert release.is_set()
    assert b'"keepalive"' in result.stream
    assert DEFECT["description"] in result.text


def test_a_cancel_ends_the_job_while_the_model_is_thinking(launch, model):
    release = hold_the_model(model)

    def on_event(event, worker):
        if event["event"] == "runner_on_start" and event["event_data"]["task"].endswith("lenses"):
            worker.send_signal(signal.SIGINT)

    result = launch(on_event=on_event)
    release.set()
    assert result.status == "canceled"
    assert (result.artifacts / "rc").read_text() == "254"
    assert result.verdict["check_conclusion"] == "failure"


def test_a_job_logs_to_its_artifacts_and_never_to_its_stream(launch, model):
    result = launch(env={**model.env, "PLAYRUNNER_LOG": "debug"})
    log = (result.artifacts / "playrunner.log").read_text()
    assert "/chat/completions: 200 OK" in log and "git rev-parse" in log
    assert b"DEBUG" not in result.stream and model.env["OPENAI_API_KEY"] not in log
