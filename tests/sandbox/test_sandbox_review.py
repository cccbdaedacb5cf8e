"""The sandbox inside a review: checklists, the verifier's `run`, and what a failure means."""

import json
import signal
from pathlib import Path

import pytest

from support.binary import wait_until
from support.sandbox_pki import Pki
from support.stub_model import Call, finding, reporting, results, verdict

BUG = "echo $(( 10 / $1 ))"
FINDING = finding("share.sh", 1, BUG, description="Divides by zero when nobody shares.")


def change(repo, *commands):
    checklist = "# Checks\n```\n" + "\n".join(commands) + "\n```\n"
    repo.commit({"CHECKLIST.md": checklist} if commands else {"README": "hello\n"})
    repo.commit({"share.sh": BUG + "\n"})
    return ("--repo", repo, "--sandbox", "--no-fail-on-regressions")


def summary(playrunner, *arguments, **options):
    [target] = playrunner.review(*arguments, **options)["targets"]
    return json.loads(Path(target["summary_path"]).read_text())


def reproducing(stage, request):
    if stage == "verify":
        run = {"command": "bash share.sh 0"}
        return verdict(BUG, reproduction=run) if results(request) else Call("run", run)
    return reporting(FINDING)(stage, request)


def test_the_checklist_and_the_verifier_run_real_code(backend, playrunner, repo, model):
    model.answer = reproducing
    arguments = change(
        repo, "bash share.sh 5 | sed 's/^/each gets /'", ": " + "x" * 40_000, "false"
    )
    found = summary(playrunner, *arguments, "-e", "review_explore_max_turns=1")
    checks = found["checklist"]["results"]
    assert [check["result"] for check in checks] == ["pass", "refused", "fail"]
    assert "the limit is 32768" in checks[1]["output"] and found["gaps"] == []
    assert "each gets 2" in model.prompt("explore") and "each gets 2" in model.prompt("verify")
    [stands] = found["findings"]
    assert stands["reproduced"] and "division by 0" in stands["reproduction"]["output"]
    report = Path(found["findings_path"]).read_text()
    assert "bash share.sh 0" in report and "division by 0" in report


def test_a_program_that_is_missing_reproduces_nothing(gateway, playrunner, repo, model):
    def answer(stage, request):
        if stage == "verify":
            return verdict(BUG, reproduction={"command": "no-such-program"})
        return reproducing(stage, request)

    model.answer = answer
    [found] = summary(playrunner, *change(repo))["findings"]
    assert "that the sandbox lacks" in found["reason"] and not found["reproduced"]


def test_a_review_with_nothing_to_run_makes_no_call(gateway, playrunner, repo, model):
    model.answer = reporting(FINDING)
    assert summary(playrunner, *change(repo))["verdict"] == "NEEDS_CHANGES"
    assert not gateway.calls()


def test_the_checklist_runs_beside_the_lenses(gateway, playrunner, repo, model):
    def after_the_command(*_):
        wait_until(lambda: "echo beside" in str(gateway.calls("ExecSandbox")))
        return {"findings": []}

    model.answer = after_the_command
    assert summary(playrunner, *change(repo, "echo beside"))["verdict"] == "READY_FOR_HUMAN_REVIEW"


@pytest.mark.parametrize(
    "cause",
    ["cannot reach", "has expired", "not issued by", "does not match", "not ready", "no exit code"],
)
def test_a_failed_sandbox_is_incomplete_and_nothing_runs_on_the_host(
    gateway, playrunner, repo, model, pki, tmp_path, closed_port, cause
):
    foreign = Pki(tmp_path / "foreign").client
    client = {"has expired": lambda: pki.issue("stale", days=-1), "not issued by": lambda: foreign}
    env, options = {}, []
    if cause == "cannot reach":
        env["OPENSHELL_GATEWAY_URL"] = f"https://127.0.0.1:{closed_port}"
    elif cause in client:
        files = client[cause]()
        env = {"OPENSHELL_TLS_CERT": files / "tls.crt", "OPENSHELL_TLS_KEY": files / "tls.key"}
    elif cause == "does not match":
        env["OPENSHELL_TLS_KEY"] = foreign / "tls.key"
    elif cause == "not ready":
        gateway.misbehave(phase="SANDBOX_PHASE_PROVISIONING")
        options = ["-e", "sandbox_wait_timeout=1"]
    else:
        gateway.misbehave(no_exit="touch ")
    model.answer = reporting({**FINDING, "severity": "Minor"})
    arguments = change(repo, f"touch {tmp_path}/on-the-host", "test -e share.sh")
    found = summary(playrunner, *arguments, *options, env=env, code=1)
    assert found["verdict"] == "INCOMPLETE" and cause in found["gaps"][0]
    assert [it["description"] for it in found["findings"]] == [FINDING["description"]]
    assert [check["result"] for check in found["checklist"]["results"]] == ["not_run"] * 2
    assert not (tmp_path / "on-the-host").exists() and not gateway.names()


def test_without_a_working_sandbox_the_verifier_goes_on_by_reading(
    gateway, playrunner, repo, model
):
    gateway.misbehave(phase="SANDBOX_PHASE_ERROR")
    model.answer = reproducing
    found = summary(playrunner, *change(repo))
    [stands] = found["findings"]
    assert (stands["evidence_status"], stands["reproduced"]) == ("verified", False)
    assert found["gaps"] == [] and "ImagePullFailed" in " ".join(found["notes"])


@pytest.mark.parametrize("ending", ["cancel", "timeout"])
def test_an_interrupted_review_deletes_its_sandbox(gateway, playrunner, repo, model, ending):
    limit = ["-e", "review_timeout=5"] if ending == "timeout" else []
    with playrunner.start("review", *change(repo, "sleep 987"), *limit) as process:
        if ending == "cancel":
            wait_until(lambda: "sleep 987" in str(gateway.calls("ExecSandbox")))
            process.send_signal(signal.SIGINT)
        assert process.wait() == {"cancel": 130, "timeout": 1}[ending]
    assert not gateway.names()
    assert len(gateway.calls("DeleteSandbox")) == len(gateway.calls("CreateSandbox"))
