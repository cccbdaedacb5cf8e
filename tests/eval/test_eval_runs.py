"""Resuming, replaying and comparing runs, and cases that are broken."""

import json
import signal
import threading

import pytest

from support.binary import wait_until
from support.eval_cases import add_case, at, scripted, write_cases
from support.providers.server import StandIn
from support.reviews import by_stage
from support.stub_model import text_of, verdict


@pytest.fixture
def cases(project, model):
    model.answer = scripted(review=[at("alpha", 5), at("beta", 30)])
    return [add_case(project, "alpha", 5), add_case(project, "beta", 9)]


def test_an_interrupted_run_resumes_and_a_finished_one_is_free(
    playrunner, evaluate, cases, model, tmp_path
):
    reviewer, held, release = model.answer, threading.Event(), threading.Event()

    def answer(stage, request):
        if stage == "verify" and "beta_30" in text_of(request["messages"][1]):
            held.set()
            release.wait()
        return reviewer(stage, request)

    model.answer = answer
    path = write_cases(tmp_path / "cases.jsonl", cases)
    with playrunner.start("eval", path, "--jobs", 1) as process:
        wait_until(held.is_set)
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130
    release.set()
    model.calls.clear()

    resumed = evaluate()
    assert [stage for stage, _ in model.calls] == ["verify"]
    assert resumed["calls"] == 8 and 0 < resumed["paid_usd"] < resumed["cost_usd"]
    again = evaluate()
    assert len(model.calls) == 1
    assert (again["f1"], again["paid_usd"]) == (0.5, 0)
    assert again["cost_usd"] == pytest.approx(resumed["cost_usd"])


def test_a_replay_scores_corrected_labels_with_no_model(
    playrunner, evaluate, cases, model, project
):
    first = evaluate(cases)
    asked = len(model.calls)
    for name in model.env:
        del playrunner.env[name]
    cases[1]["defects"] = [{"file": "beta.py", "line": 30}]
    replayed = evaluate(cases[::-1], "--replay", first["directory"], env={"CI": "true"})
    assert (first["f1"], replayed["f1"], replayed["paid_usd"]) == (0.5, 1, 0)
    assert replayed["cost_usd"] == pytest.approx(first["cost_usd"])
    assert len(model.calls) == asked

    unrecorded = evaluate(
        [*cases, add_case(project, "new")], "--replay", first["directory"], code=1
    )
    assert "holds no review of it" in unrecorded["results"][2]["error"]


def test_a_model_sees_no_label_message_or_other_run(evaluate, cases, model, tmp_path):
    cases[0]["name"] = cases[0]["defects"][0]["description"] = "the-giveaway"
    evaluate(cases, "-o", tmp_path / "run")
    first = sorted(model.prompt("review").splitlines())
    model.calls.clear()
    evaluate(cases, "-o", tmp_path / "run", "--model", "another")
    assert sorted(model.prompt("review").splitlines()) == first
    assert "the-giveaway" not in "".join(first)


def test_two_runs_are_compared_on_their_common_cases(playrunner, evaluate, cases, model, tmp_path):
    evaluate(cases, "-o", tmp_path / "one")
    model.answer = scripted(review=[at("alpha", 5), at("beta", 9)])
    broken = {**cases[0], "name": "broken", "head": "gone"}
    second = evaluate([*cases, broken], "--model", "better", code=1)
    (tmp_path / "two.json").write_text(json.dumps(second))

    runs = ["eval", "compare", tmp_path / "one", tmp_path / "two.json"]
    compared = json.loads(playrunner(*runs, "--json").stdout)
    assert compared["difference"] == {"precision": 0.5, "recall": 0.5, "f1": 0.5}
    assert compared["left_out"] == ["broken"] and compared["only_first_found"] == []
    assert [(d["case"], d["line"]) for d in compared["only_second_found"]] == [("beta", 9)]
    assert "+50.0" in playrunner(*runs).stdout
    assert "<td>better</td>" in playrunner(*runs, "--format", "html").stdout

    evaluate(cases, "-o", tmp_path / "one", "--tolerance", 9)
    assert "different criteria" in playrunner(*runs, code=1).stderr


def test_a_broken_case_fails_alone_and_is_never_clean(evaluate, cases, model, tmp_path):
    good, other = cases
    clean = {**other, "defects": []}
    broken = {
        "does not name a commit": {**clean, "head": "no-such-ref"},
        "not a git repository": {**clean, "repo": "nowhere"},
        "missing field `head`": {"repo": good["repo"]},
        "but no `defects`": {"repo": good["repo"], "head": "HEAD", "defect": []},
        "needs a `line`": {**other, "defects": [{"file": "beta.py"}]},
        "does not have": {**other, "defects": [{"file": "betta.py", "line": 1}]},
        "past the file's 40 lines": {**other, "defects": [{"file": "beta.py", "line": 99}]},
        "do not differ": {**clean, "base": other["head"]},
        "incomplete": clean,
        "a case is a JSON object": 7,
    }
    reviewer = model.answer
    model.answer = lambda stage, request: (
        400 if "beta_30" in text_of(request["messages"][1]) else reviewer(stage, request)
    )
    path = write_cases(tmp_path / "cases.jsonl", [good, *broken.values()])
    path.write_text(path.read_text() + '{"repo": "cut')
    report = evaluate(code=1)
    for cause, result in zip([*broken, "not JSON"], report["results"][1:], strict=True):
        assert result["status"] == "failed" and cause in result["error"]
    assert (report["cases"], report["failed"], report["clean"]["cases"]) == (12, 11, 0)
    assert (report["recall"], report["recall_counting_failures"]) == (1, 1 / 3)


def test_cursor_is_not_given_a_stranger_s_repository(playrunner, evaluate, cases, project):
    with StandIn("cursor") as agent:
        env, arguments = agent.settings(playrunner.home)
        report = evaluate([{**cases[0], "repo": f"file://{project}"}], *arguments, env=env, code=1)
    assert "reviews only local changes" in report["results"][0]["error"] and not agent.asks


def test_a_refused_key_stops_the_run(evaluate, cases, model):
    model.answer = lambda *_: 401
    report = evaluate(cases, "--jobs", 1, "-e", "review_model_concurrency=1", code=1)
    assert len(model.calls) == 1
    assert "not started: authentication" in report["results"][1]["error"]
    assert report["f1"] is None


@pytest.mark.parametrize(
    "save",
    [
        lambda lines: ("\ufeff# Ours\r\n" + "\r\n\r\n".join(lines)).encode(),
        lambda lines: "\n".join(lines).encode("utf-16"),
        lambda lines: json.dumps([*map(json.loads, lines)], indent=2).encode(),
    ],
    ids=["BOM, CRLF and a comment", "UTF-16", "a formatted list"],
)
def test_cases_as_people_save_them(evaluate, cases, tmp_path, save):
    cases[0] |= {"repo": "project/", "base": None, "note": "Kept for people."}
    cases[0]["defects"] = [{"file": ".\\alpha.py", "start_line": 6, "line": 4}]
    (tmp_path / "cases.jsonl").write_bytes(save([json.dumps(case) for case in cases]))
    assert evaluate()["f1"] == 0.5


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        (None, [], "cases.jsonl"),
        ("\n", [], "holds no case"),
        ("{}", ["--replay", "."], "the directory of an earlier `eval`"),
        ("{}", ["--judge"], "needs a model"),
    ],
)
def test_what_cannot_be_evaluated_is_named(playrunner, tmp_path, content, flags, message):
    if content:
        (tmp_path / "cases.jsonl").write_text(content)
    assert message in playrunner("eval", tmp_path / "cases.jsonl", *flags, code=1).stderr


def test_a_remote_repository_is_fetched_once_and_diffed_from_the_fork(
    evaluate, cases, project, tmp_path
):
    project.git("checkout", "-q", "-b", "target", cases[0]["base"])
    moved_on = project.commit({"later.py": "print()\n"})
    remote = {**cases[0], "repo": f"file://{project}", "base": moved_on}
    report = evaluate([remote])
    assert report["f1"] == 1
    (summary,) = (tmp_path / "home/reviews").rglob("summary.json")
    assert json.loads(summary.read_text())["coverage"]["reviewed"] == ["alpha.py"]
    project.git("tag", "-am", "A release", "v1", cases[0]["head"])
    named = {**remote, "base": "target", "head": "v1"}
    assert evaluate([named], "--no-sandbox")["f1"] == 1
    project.path.rename(tmp_path / "gone")
    for case in (remote, named):
        assert evaluate([case], "--replay", report["directory"])["f1"] == 1


def test_an_invented_blocker_is_a_false_alarm_and_is_paid_for_once(
    evaluate, project, model, tmp_path
):
    invented = {**at("clean", 5), "evidence": "nothing_of_the_kind()"}
    model.answer = by_stage(review=[invented], verify=verdict("", "inconclusive"))
    cases, output = [add_case(project, "clean")], ["--output", tmp_path / "run"]
    first = evaluate(cases, *output)
    assert (first["failed"], first["false_positives"]) == (0, 1)
    model.calls.clear()
    assert evaluate(cases, *output)["false_positives"] == 1 and not model.calls
