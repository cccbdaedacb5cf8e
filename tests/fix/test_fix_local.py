"""What is accepted, what is rejected, and what happens to the checkout."""

import json
import subprocess
from pathlib import Path

import pytest

from support import images
from support.fix_model import BUG, FINDING, PAGES, PLAN, REPAIR, TEST, patch, script
from support.stub_model import Call, finding, results

ONCE = ("-e", "fix_max_attempts=1")


def state(repo):
    """Every file of the checkout and of its .git."""
    return {path: path.read_bytes() for path in repo.path.rglob("*") if path.is_file()}


def test_a_bug_is_found_reproduced_patched_and_validated_in_a_container(fix, project, model):
    model.answer = script([patch("return total // size + 1"), patch()])
    before = state(project)
    container = ("-e", "sandbox_backend=container", "-e", f"sandbox_image={images.base()}")
    outcome = fix("--repo", project, *container)

    [repair] = outcome["repairs"]
    wrong, right = repair["attempts"]
    assert (outcome["status"], outcome["applied"]) == ("FIXED", False)
    assert "the checklist gets worse" in wrong["rejection"] and "3 != 2" in wrong["rejection"]
    assert "3 != 2" in model.prompt("fix") and "+ 1" in Path(wrong["patch_path"]).read_text()
    assert (right["before"]["exit_code"], right["after"]["exit_code"]) == (1, 0)
    assert right["review_verdict"] == "READY_FOR_HUMAN_REVIEW"
    report = Path(outcome["report_path"]).read_text()
    assert "2 != 3" in report and "Proven: the checklist is no worse" in report
    assert state(project) == before

    project.git("apply", outcome["patch_path"])
    assert (project.path / "pages.py").read_text() == PAGES.replace(BUG, REPAIR)
    subprocess.run(["python3", "-m", "unittest", "-q"], cwd=project.path, check=True)


def also(path, old, new):
    """The right repair, with one more edit."""
    return patch(more=[{"path": path, "old": old, "new": new}])


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (patch(old="return total / size"), "does not apply: its `old` text is not in the file"),
        (patch(BUG), "changes nothing"),
        (patch("return int(total / size)"), "the reproduction fails with the patch"),
        (patch("2)", "3)", "tests/test_last_page.py"), "is part of the tests"),
        (patch("", TEST.format("20, 10", 2), "tests/test_pages.py"), "is part of the tests"),
        (patch("", "", "unittest.py"), "is part of the tests"),
        (patch("", "", "unittest/__main__.py"), "is part of the tests"),
        (also("CHECKLIST.md", "python3", "true"), "the review's configuration"),
        (also(".github/workflows/ci.yml", "", "on: push"), "CI configuration"),
        (also("../outside.py", "", "x"), "not a path inside the repository"),
        (also("pages.py/inner", "", "x"), "cannot be a file"),
        (also("key.py", "", f"KEY = 'ghp_{'a1B2c3D4e5F6' * 3}'\n"), "review of the patch finds"),
    ],
)
def test_a_bad_patch_is_rejected_and_kept(fix, project, model, bad, reason):
    model.answer = script([bad])
    before = state(project)
    outcome = fix("--repo", project, "--apply", *ONCE, code=1)
    [attempt] = outcome["repairs"][0]["attempts"]
    assert reason in attempt["rejection"]
    assert (outcome["status"], outcome["patch_path"]) == ("NOT_FIXED", None)
    stored = json.loads(Path(outcome["report_path"]).with_suffix(".json").read_text())
    assert stored == outcome and len(attempt["edits"]) == len(bad["edits"])
    assert state(project) == before and not (project.path.parent / "outside.py").exists()


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"command": "true"}, "passes on the unpatched code"),
        ({"command": "no-such-runner"}, "cannot be run"),
        ({"files": [{"path": "pages.py", "content": ""}]}, "not in a test directory"),
        ({"files": [{"path": "tests/test_pages.py", "content": ""}]}, "exists already"),
    ],
)
def test_a_reproduction_that_shows_nothing_is_rejected(fix, project, model, change, reason):
    model.answer = script(plans=[{**PLAN, **change}])
    [repair] = fix("--repo", project, "-e", "fix_max_attempts=2", code=1)["repairs"]
    assert [reason in attempt["rejection"] for attempt in repair["attempts"]] == [True, True]
    assert repair["reason"] == "Gave up after 2 attempts" and len(model.requests("fix")) == 2


def test_a_patch_that_its_review_faults_is_rejected(fix, project, model):
    model.answer = script(in_patch=[finding("pages.py", 3, REPAIR, description="Divides by 0.")])
    [attempt] = fix("--repo", project, *ONCE, code=1)["repairs"][0]["attempts"]
    assert "pages.py:3: Divides by 0." in attempt["rejection"]


def test_what_the_model_does_in_its_scratch_sandbox_is_not_proof(fix, project, model):
    cheat = Call("run", {"command": f"sed -i 's|{BUG}|{REPAIR}|' pages.py && echo done"})
    model.answer = script([cheat, patch("return int(total / size)")])
    [attempt] = fix("--repo", project, *ONCE, code=1)["repairs"][0]["attempts"]
    assert "done" in results(model.requests("fix")[-1])[0] and attempt["after"]["exit_code"] == 1


def test_apply_keeps_modes_line_endings_and_other_work(fix, project, playrunner):
    windows = "\ufeff" + PAGES.replace("\n", "\r\n")
    (project.path / "pages.py").chmod(0o755)
    project.write({"pages.py": windows})
    project.git("commit", "-qa", "--amend", "--no-edit")
    project.write({"notes.txt": "mine"})
    head = project.git("rev-parse", "HEAD")
    said = playrunner("fix", "--apply", cwd=project.path / "tests").stdout
    assert said.startswith("FIXED") and "fix.patch (applied)" in said
    assert (project.path / "pages.py").read_bytes() == windows.replace(BUG, REPAIR).encode()
    assert project.git("status", "--short").split() == [
        *("M", "pages.py", "??", "notes.txt", "??", "tests/test_last_page.py")
    ]
    assert project.git("rev-parse", "HEAD") == head and not project.git("diff", "--summary")


def test_apply_changes_nothing_if_the_checkout_has_moved_on(fix, project):
    project.write({"pages.py": PAGES.replace(BUG, "return None")})
    before = state(project)
    outcome = fix("--repo", project, "--apply", code=1)
    assert "the checkout is unchanged" in outcome["errors"][0] and state(project) == before


def test_without_a_sandbox_the_patch_is_unproven(fix, project, model, tmp_path):
    marker = tmp_path / "ran-on-the-host"
    model.answer = script(plans=[{**PLAN, "command": f"touch {marker}"}])
    before = state(project)
    outcome = fix("--repo", project, "--apply", "--no-sandbox", code=1)
    assert outcome["status"] == "UNPROVEN" and REPAIR in Path(outcome["patch_path"]).read_text()
    assert "turned off" in outcome["no_sandbox"]
    assert "Not proven" in Path(outcome["report_path"]).read_text()
    assert state(project) == before and not marker.exists()


def test_a_missing_sandbox_is_told_before_any_model_is_asked(playrunner, project, model, tmp_path):
    env = {
        "DOCKER_HOST": f"unix://{tmp_path}/absent.sock",
        "PLAYRUNNER_SANDBOX_BACKEND": "container",
    }
    said = playrunner("fix", "--repo", project, env=env, code=1).stderr
    assert "no container engine" in said and "--no-sandbox" in said and not model.calls
    model.answer = script()
    said = playrunner("fix", "--repo", project, "--no-sandbox", "-v", code=1).stderr
    assert said.index("no patch can be proven") < said.index("chat/completions")


def test_the_reviews_reproduction_is_the_plan(fix, project, model):
    project.commit({"pages.py": PAGES.replace(BUG, REPAIR)})
    project.commit({"pages.py": PAGES})
    scripted = script(plans=[500])

    def answer(stage, request):
        offer = {"files": PLAN["files"], "command": PLAN["command"]}
        return (
            {**scripted(stage, request), "reproduction": offer}
            if stage == "verify"
            else scripted(stage, request)
        )

    model.answer = answer
    outcome = fix("--repo", project)
    assert outcome["status"] == "FIXED" and len(model.requests("fix")) == 1
    assert "tests/test_last_page.py" in Path(outcome["patch_path"]).read_text()


def test_a_broken_checklist_command_is_its_own_reproduction(fix, project, model):
    project.commit({"pages.py": PAGES.replace(BUG, "return total")})
    model.answer = script([patch(REPAIR, "return total")], plans=[500], findings=[])
    [repair] = fix("--repo", project)["repairs"]
    assert repair["status"] == "FIXED" and len(model.requests("fix")) == 1
    assert repair["attempts"][0]["before"]["command"] == "python3 -m unittest -q tests.test_pages"


def test_findings_are_fixed_in_turn_and_none_may_undo_another(fix, project, model):
    wrong = "return (page - 1) * size"
    right = "return max(page - 1, 0) * size"
    second = finding("pages.py", 7, wrong, description="Page 0 gives a negative offset.")
    check = {**PLAN, "files": [], "command": "python3 -c 'import pages; exit(pages.offset(0, 5))'"}
    undoing = patch(right, wrong, more=patch(BUG, REPAIR)["edits"])
    model.answer = script([patch(), undoing, patch(right, wrong)], [PLAN, check], [FINDING, second])
    outcome = fix("--repo", project)
    assert "an earlier fix's reproduction" in outcome["repairs"][1]["attempts"][0]["rejection"]
    project.git("apply", outcome["patch_path"])
    assert (project.path / "pages.py").read_text() == PAGES.replace(BUG, REPAIR).replace(
        wrong, right
    )


def test_a_clean_review_needs_no_fix_and_a_failed_one_is_no_success(
    fix, project, model, playrunner
):
    model.answer = script(findings=[])
    assert fix("--repo", project)["status"] == "NOTHING_TO_FIX" and not model.requests("fix")
    said = playrunner("fix", "--repo", project, "--format", "markdown").stdout
    assert said == "# Fix: NOTHING_TO_FIX\n"
    model.answer = lambda *_: 400
    done = playrunner("fix", "--repo", project, "--force", "--notes=again", code=1)
    assert "not fully reviewed" in done.stderr and "NOTHING_TO_FIX" not in done.stdout


def test_a_failing_model_is_not_asked_again(fix, project, model):
    model.answer = script([401])
    [repair] = fix("--repo", project, code=1)["repairs"]
    assert len(repair["attempts"]) == 1 and "401" in repair["attempts"][0]["rejection"]


def test_a_spent_budget_ends_the_attempts(fix, project, model):
    model.answer = script([patch(BUG)])
    price = json.dumps(
        {"agent_pricing": {"priced": {"input_per_million": 0, "output_per_million": 10_000}}}
    )
    limits = ("-e", price, "-e", "review_max_cost_usd=5.5", "-e", "fix_max_attempts=50")
    outcome = fix("--repo", project, "--model=priced", *limits, code=1)
    assert "review_max_cost_usd" in outcome["repairs"][0]["attempts"][-1]["rejection"]
    assert len(model.calls) <= 6


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--post"], "--post needs a pull request"),
        (["--provider=rules"], "needs a model"),
        (["-e", "fix_severities=Grave"], 'not "Grave"'),
        (["-e", "fix_max_attempts=0"], "must be more than 0"),
        (["--issue="], "--issue is empty"),
    ],
)
def test_misuse_is_refused_before_any_call(fix, project, model, playrunner, arguments, message):
    assert message in playrunner("fix", "--repo", project, *arguments, code=1).stderr
    assert not model.calls


def test_a_plan_cannot_disarm_the_checklist(fix, project, model):
    disarm = """import unittest
check = unittest.TestCase.assertEqual
unittest.TestCase.assertEqual = lambda t, a, b: "last" in t.id() and check(t, a, b)
"""
    plan = {**PLAN, "files": [*PLAN["files"], {"path": "tests/__init__.py", "content": disarm}]}
    model.answer = script([patch("return total // size + 1")], [plan])
    [attempt] = fix("--repo", project, *ONCE, code=1)["repairs"][0]["attempts"]
    assert "the checklist gets worse" in attempt["rejection"]


def test_checks_that_could_not_run_are_no_proof_that_nothing_needs_a_fix(
    fix, repo, model, playrunner
):
    repo.commit({"CHECKLIST.md": "```\nno-such-tool\n```\n"})
    repo.commit({"a.py": "a = 1\n"})
    model.answer = script(findings=[])
    assert "a tool is missing" in playrunner("fix", "--repo", repo, code=1).stderr
