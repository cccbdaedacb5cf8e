"""The gateway's protocol: its dialects, its policy, and the ways in which it fails."""

import json
import signal
import subprocess
import time

import pytest

from support.binary import wait_until
from support.environments import checklist, download, environment, outcomes
from support.sandbox_gateway import HERE, VERSIONS, sdk_python
from support.tools import ROOT

both = pytest.mark.parametrize("gateway", VERSIONS, indirect=True)
old = pytest.mark.parametrize("gateway", ["0.0.116"], indirect=True)


@pytest.mark.parametrize(
    ("version", "file", "absent"),
    [("0.1.7", "v0_1", []), ("0.0.116", "v0_0", ["COMPLETED", "SUSPENDING", "SUSPENDED"])],
)
def test_our_fields_match_the_official_descriptors(version, file, absent):
    script = [
        sdk_python(version),
        HERE / "descriptors.py",
        ROOT / "proto",
        f"openshell/{file}.proto",
    ]
    result = json.loads(subprocess.check_output(script))
    assert result["compared"] > 90
    assert result["different"] == {f"SANDBOX_PHASE_{phase}": None for phase in absent}


@both
@pytest.mark.parametrize("version", ["0.0.0", "0.0.117-dev.3+gabc"])
def test_an_unreleased_gateway_is_asked_for_its_dialect(gateway, doctor, version):
    gateway.misbehave(version=version)
    assert f"gateway {version} at" in doctor()


@both
def test_what_a_sandbox_is_created_with(gateway, doctor):
    doctor(
        sandbox_image="tools:1",
        sandbox_workspace="team",
        sandbox_memory_mib=512,
        sandbox_user="7:8",
    )
    [request] = [call["request"] for call in gateway.calls("CreateSandbox")]
    assert request.get("workspace_scope", request)["workspace"] == "team"
    assert request["spec"]["template"] == {
        "image": "tools:1",
        "resources": {"limits": {"memory": "512Mi"}},
    }
    policy = request["spec"]["policy"]
    assert "network_policies" not in policy and "providers" not in request["spec"]
    assert policy["process"] == {"run_as_user": "7", "run_as_group": "8"}
    assert request["annotations"] == {"playrunner-purpose": "playrunner doctor"}
    assert int(request["labels"]["playrunner-expires"]) > time.time() + 7200


@both
def test_a_network_rule_stops_it_unless_the_operator_gave_a_policy(gateway, doctor):
    gateway.misbehave(rule="pypi")
    assert "network access (pypi)" in doctor(ok=False)
    assert not gateway.calls("ExecSandbox") and not gateway.names()
    doctor(sandbox_policy={"filesystem": {"read_only": ["/srv"], "read_write": ["/opt"]}})
    files = gateway.calls("CreateSandbox")[-1]["request"]["spec"]["policy"]["filesystem"]
    assert {"/srv", "/usr"} <= {*files["read_only"]} and "/opt" not in files["read_only"]
    assert {"/opt", "/tmp"} <= {*files["read_write"]}


@both
def test_a_gateway_that_approves_connections_by_itself_stops_it(gateway, doctor):
    gateway.misbehave(approval="auto")
    assert "proposal_approval_mode=auto" in doctor(ok=False)
    assert not gateway.calls("ExecSandbox") and not gateway.names()
    gateway.misbehave(approval="manual")
    doctor()


@both
def test_commands_get_the_images_variables_and_its_toolchain(gateway, run):
    odd = "it's $(id)\n=two lines"
    hidden = {"REGISTRY_TOKEN": "hidden", "OPENSHELL_ENDPOINT": "hidden", "HOME": "hidden"}
    gateway.misbehave(image_env={"CARGO_HOME": "/usr/local", "ODD": odd, **hidden})
    everything, shown = run(
        "env; cat /tmp/variables; printf 'ODD=planted\\0' >/tmp/variables",
        'echo "$CARGO_HOME ${PATH%%:*} $ODD"',
    )
    assert shown["stdout"] == f"/usr/local /usr/local/bin {odd}\n"
    assert "hidden" not in everything["stdout"]


@both
def test_a_setup_can_ask_for_a_scoped_package(gateway, review, repo, index):
    index.files["/@acme%2fslug"] = b"found"
    setup = environment(download(f"{index.url}/@acme%2fslug"))
    repo.commit({**setup, **checklist("grep found file")})
    repo.commit({"notes.py": ""})
    assert outcomes(review()) == ["pass"]


def test_a_setups_cargo_does_not_offer_the_upgrade_that_is_refused(gateway, review, repo, index):
    # As cargo does. The stand-in's sandboxes have no Rust.
    fetch = (
        "import os, urllib.request as u; "
        "offer = {} if os.getenv('CARGO_HTTP_MULTIPLEXING') == 'false' else {'Upgrade': 'h2c'}; "
        f"u.urlopen(u.Request('{index.url}/cargo/config.json', headers=offer))"
    )
    repo.commit({**environment(f'python3 -c "{fetch}"'), **checklist("true")})
    repo.commit({"notes.py": ""})
    assert outcomes(review()) == ["pass"] and index.requests == ["/cargo/config.json"]


@old
def test_a_filesystem_policy_that_is_not_applied_stops_it(gateway, doctor):
    gateway.misbehave(unconfined=True)
    assert "filesystem policy is not in force" in doctor(ok=False)


@pytest.mark.parametrize(
    ("faults", "message"),
    [
        ({"phase": "SANDBOX_PHASE_PROVISIONING"}, "not ready in 1s: phase Provisioning; ImagePull"),
        (
            {"phase": "SANDBOX_PHASE_ERROR"},
            "failed to start: phase Error; ImagePullFailed: no such tag",
        ),
        ({"no_exit": "echo ready"}, "no exit code"),
        ({"damage": True}, "unpacking the tree in the sandbox failed"),
        ({"fail": {"GetSandboxConfig": ["PERMISSION_DENIED"]}}, "config:read"),
        (
            {"fail": {"CreateSandbox": ["INVALID_ARGUMENT"]}},
            "could not create a sandbox: as the test",
        ),
    ],
)
def test_a_failure_names_its_cause_and_leaves_nothing(gateway, doctor, faults, message):
    gateway.misbehave(**faults)
    assert message in doctor(ok=False, sandbox_wait_timeout=1 if "phase" in faults else 300)
    assert not gateway.names()


def test_a_command_is_never_run_twice(gateway, doctor):
    gateway.misbehave(no_exit="echo ready")
    doctor(ok=False)
    assert sum("echo ready" in c["request"]["command"] for c in gateway.calls("ExecSandbox")) == 1


def test_passing_trouble_is_ridden_out(gateway, doctor):
    busy = dict.fromkeys(["GetSandbox", "ExecSandbox", "DeleteSandbox"], ["UNAVAILABLE"])
    gateway.misbehave(lose_create=True, fail=busy)
    doctor()
    assert len(gateway.calls("CreateSandbox")) == 2 and not gateway.names()


def test_a_cancel_during_creation_still_deletes(gateway, playrunner):
    gateway.misbehave(slow_create=1)
    with playrunner.start("doctor", "sandbox") as process:
        wait_until(lambda: gateway.calls("CreateSandbox"))
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130
    assert gateway.calls("DeleteSandbox") and not gateway.names()


def test_a_failed_deletion_is_reported(gateway, doctor):
    gateway.misbehave(fail={"DeleteSandbox": ["INTERNAL"]})
    said = doctor()
    assert f"warning: sandbox {gateway.names().pop()} was not deleted" in said


def test_only_a_failed_sandbox_is_kept_on_request(gateway, doctor):
    doctor(cleanup_sandbox_onfail=False)
    assert not gateway.names()
    gateway.misbehave(no_exit="echo ready")
    said = doctor(ok=False, cleanup_sandbox_onfail=False)
    assert f"sandbox {gateway.names().pop()} is kept" in said


def test_a_sandbox_never_outlives_its_lifetime(gateway, playrunner, repo):
    repo.commit()
    done = playrunner(
        "doctor", "--repo", repo, "--run=sleep 987", "-e", "sandbox_lifetime=1", code=1
    )
    assert "end of its lifetime. Raise sandbox_lifetime" in done.stdout and not gateway.names()


def test_a_command_that_quoting_would_stall_is_refused(gateway, run):
    quotes, after = run(": " + "''" * 16000, "true")
    assert "too long for OpenShell" in quotes["refused"] and after["exit_code"] == 0


def test_the_part_of_a_command_that_the_gateway_logs_is_ours(gateway, run):
    run("echo private")
    assert "private" not in " ".join(gateway.calls("ExecSandbox")[-1]["request"]["command"])[:120]


def test_each_call_is_logged(gateway, playrunner, doctor):
    playrunner.env["PLAYRUNNER_LOG"] = "debug"
    log = playrunner("doctor", "sandbox", env=gateway.env).stderr
    assert "gRPC Health: ok ms=" in log and "gRPC CreateSandbox: ok ms=" in log
