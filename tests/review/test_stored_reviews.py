"""The files that a review leaves, and the cache, resume and replay that rest on them."""

import json
import shutil
import signal
import threading
from pathlib import Path

import pytest

from support.binary import Playrunner, wait_until
from support.reviews import AFTER, DIVISION, by_stage, commit_defect, division, reviewed
from support.stub_model import Call, reporting, results, verdict

DATA = Path(__file__).parent / "data"


def load(path):
    return json.loads(Path(path).read_text())


def assert_same_shape(ours, theirs, path="$"):
    """Every field of plaibook's is there, with the same type."""
    if isinstance(theirs, dict):
        for name, value in theirs.items():
            if "/" not in name:
                assert name in ours, f"{path}.{name}"
                assert_same_shape(ours[name], value, f"{path}.{name}")
    elif isinstance(theirs, list) and theirs and ours:
        assert_same_shape(ours[0], theirs[0], f"{path}[0]")
    elif theirs is not None and path != "$.findings[0].continuity_rationale":
        kinds = (int, float) if type(theirs) in (int, float) else type(theirs)
        assert isinstance(ours, kinds), path


@pytest.fixture(autouse=True)
def defect(repo, model):
    model.answer = reporting(division())
    return commit_defect(repo)


def test_files_have_plaibooks_places_and_fields(playrunner, repo, defect):
    target = reviewed(playrunner, repo, code=2)
    directory = playrunner.home / f"reviews/project/main/{target['date']}-{defect[:7]}"
    last_run = playrunner.home / ".cache/ansible-plaibook/last_run.json"
    assert_same_shape(load(directory / "summary.json"), load(DATA / "plaibook-summary.json"))
    assert_same_shape(load(last_run), load(DATA / "plaibook-last-run.json"))
    assert load(last_run)["status"] == "ok"
    assert Path(target["findings_run_scoped_path"]).read_text() == target["report"]
    for path in (last_run, directory / "summary.json", directory / "calls.jsonl"):
        assert path.stat().st_mode & 0o777 == 0o600
    assert repo.git("status", "--porcelain", "--ignored") == ""


def test_the_cache_is_keyed_on_what_shapes_the_answer(playrunner, model, repo):
    first = reviewed(playrunner, repo, code=2)
    paid = len(model.calls)
    run = playrunner.review("--repo", repo, code=2)
    (again,) = run["targets"]
    assert (again["cache_hit"], run["cost_usd"], len(model.calls)) == (True, 0, paid)
    assert again["findings"] == first["findings"]
    for change in (["--force"], ["--notes", "x"], ["--model", "y"], ["--sha", "HEAD~1..HEAD"]):
        paid = len(model.calls)
        assert not reviewed(playrunner, repo, *change, code=2)["cache_hit"]
        assert len(model.calls) > paid
    assert reviewed(playrunner, repo, "--provider", "rules")["verdict"] == "RULES_PASSED"
    after_others = reviewed(playrunner, repo, code=2)
    assert after_others["cache_hit"]
    assert load(after_others["summary_path"])["verdict"] == "NEEDS_CHANGES"


def test_incomplete_is_never_cached_and_only_the_rest_is_paid_for(playrunner, model, repo):
    model.answer = by_stage(security=400)
    reviewed(playrunner, repo, code=1)
    model.calls.clear()
    model.answer = by_stage()
    assert reviewed(playrunner, repo)["verdict"] == "READY_FOR_HUMAN_REVIEW"
    assert [stage for stage, _ in model.calls] == ["security"]


@pytest.mark.parametrize(("how", "code"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_an_interrupted_review_resumes(playrunner, model, repo, how, code):
    release = threading.Event()
    model.answer = by_stage(review=[division()], verify=lambda _: release.wait(60) and 500)
    with playrunner.start("review", "--repo", repo) as process:
        wait_until(lambda: model.requests("verify"))
        process.send_signal(how)
        assert process.wait(60) == code
    release.set()
    model.calls.clear()
    model.answer = reporting(division())
    assert reviewed(playrunner, repo, code=2)["usage"]["reused_calls"] == 2
    assert [stage for stage, _ in model.calls] == ["verify"]


def test_a_time_limit_stops_the_run(playrunner, model, repo):
    model.delay = 30
    done = playrunner("review", "--repo", repo, env={"PLAIBOOK_PLAYBOOK_TIMEOUT": "2"}, code=1)
    assert "review_timeout" in done.stderr
    assert "working on project#" in done.stderr


def test_replay_needs_no_network_and_no_key(playrunner, model, repo, tmp_path):
    def verify(request):
        return verdict(DIVISION) if results(request) else Call("read_file", {"path": "stats.py"})

    reviewed(playrunner, repo, code=2)
    model.answer = by_stage(review=[division()], verify=verify)
    options = ["--notes", "Look closely", "-e", "review_explore_max_turns=2"]
    recorded = reviewed(playrunner, repo, *options, code=2)
    reviewed(playrunner, repo, "--provider", "rules")
    model.calls.clear()

    copy = shutil.copytree(recorded["run_dir"], tmp_path / "copy")
    moved = shutil.move(repo.path, tmp_path / "moved")
    replayed = reviewed(Playrunner(tmp_path / "elsewhere"), moved, "--replay", copy, code=2)
    assert replayed["findings"] == recorded["findings"]
    assert load(replayed["summary_path"])["findings"] == recorded["findings"]
    assert not model.calls

    lines = (copy / "calls.jsonl").read_text().splitlines(keepends=True)
    (copy / "calls.jsonl").write_text("".join(lines[:2]))
    assert reviewed(playrunner, moved, "--replay", copy, code=1)["verdict"] == "INCOMPLETE"


def test_requests_hold_nothing_random(playrunner, model, repo, tmp_path):
    reviewed(playrunner, repo, code=2)
    first, model.calls = sorted(model.calls), []
    other = Playrunner(tmp_path / "other")
    reviewed(other, repo, env=model.env, code=2)
    assert sorted(model.calls) == first


def test_a_finding_keeps_its_id_when_it_moves(playrunner, model, repo):
    (first,) = reviewed(playrunner, repo, code=2)["findings"]
    repo.commit({"stats.py": "import os\n\n" + AFTER.replace("sum(", "abs(")})
    model.calls.clear()
    model.answer = reporting(division(description="ZeroDivisionError for an empty list."))
    (second,) = reviewed(playrunner, repo, code=2)["findings"]
    assert first["description"] in model.prompt("review")
    assert (second["line"], second["fingerprint"]) == (6, first["fingerprint"])
    assert second["finding_id"] == second["continues_finding_id"] == first["finding_id"]


def test_plaibooks_review_serves_as_the_prior_one(playrunner, model, repo):
    theirs = playrunner.home / "reviews/project/main/2026-01-01-d51a2f3"
    theirs.mkdir(parents=True)
    summary = load(DATA / "plaibook-summary.json") | {"commit": repo.git("rev-parse", "HEAD~")[:7]}
    (theirs / "summary.json").write_text(json.dumps(summary))
    reviewed(playrunner, repo, code=2)
    assert "The podman path untags" in model.prompt("security")


def test_reviews_at_once_share_one_home_and_one_payment(playrunner, model, repo, exhaustive):
    runs = 50 if exhaustive else 8
    processes = [playrunner.start("review", "--repo", repo, "--json") for _ in range(runs)]
    outputs = [json.loads(process.communicate()[0]) for process in processes]
    assert {process.returncode for process in processes} == {2}
    assert sum(not run["targets"][0]["cache_hit"] for run in outputs) == 1
    assert len(model.calls) == 3
    assert all(load(path) for path in playrunner.home.rglob("*.json"))


def test_an_unwritable_store_fails_before_anything_is_paid(playrunner, model, repo):
    unwritable = ["-e", "review_output_base=/dev/null/x", "--allow-incomplete"]
    assert "review_output_base" in playrunner("review", "--repo", repo, *unwritable, code=1).stderr
    assert not model.calls
