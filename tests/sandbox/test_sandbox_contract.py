"""What every kind of sandbox promises. The `backend` fixture also checks that it is deleted."""

import hashlib
import os
import random
import signal
import socket
import time
import uuid

import pytest

from support.binary import wait_until

pytestmark = pytest.mark.usefixtures("backend")
SLEEPERS = "cat /proc/[0-9]*/cmdline 2>/dev/null | tr '\\0' ' ' | grep -c 'sleep 98[7]'"


def test_output_and_exit_codes(run):
    text, failed, missing, killed, like_timeout, devices, flood = run(
        "printf 'caf\\303\\251 \\377\\n'\necho \"it's $((6 * 7))\" | cat; echo warned >&2",
        "exit 3",
        "no-such-program",
        "kill -9 $$",
        "exit 124",
        "echo out >/dev/stdout; echo err >/dev/stderr; head -c3 /dev/zero >/dev/shm/a; ls /dev/shm",
        "seq 1000000",
    )
    assert (text["stdout"], text["stderr"]) == ("café \ufffd\nit's 42\n", "warned\n")
    ended = [text, failed, missing, killed, like_timeout]
    assert [ran["exit_code"] for ran in ended] == [0, 3, 127, 137, 124]
    assert (devices["stdout"], devices["stderr"]) == ("out\na\n", "err\n")
    assert flood["truncated"] and not text["truncated"] and flood["exit_code"] == 0
    assert flood["stdout"].startswith("1\n2\n") and flood["stdout"].endswith("\n1000000\n")
    assert f"[{6888896 - 16384} bytes left out]" in flood["stdout"]


def test_the_tree_arrives_whole_and_commands_share_it(run, repo):
    data = random.Random(1).randbytes(2_500_000)
    long_name = "a directory/" + "é" * 90
    repo.write({"data": data, long_name: "long\n", "tool": "#!/bin/sh\necho ran\n"})
    (repo.path / "tool").chmod(0o755)
    (repo.path / "link").symlink_to("README")
    repo.commit()
    repo.write({"untracked": "not committed"})
    digest, files, _, later, git = run(
        "sha256sum <data",
        f"./tool; cat link '{long_name}'; test ! -e untracked",
        "echo built >artifact; mkdir -p locked/in; chmod 0 locked",
        "cat artifact",
        "git grep hello",
    )
    assert digest["stdout"].split()[0] == hashlib.sha256(data).hexdigest()
    assert (files["stdout"], files["exit_code"]) == ("ran\nhello\nlong\n", 0)
    assert (later["stdout"], git["stdout"]) == ("built\n", "README:hello\n")
    assert run("test -e artifact")[0]["exit_code"] == 1


def test_input_is_delivered_and_need_not_be_read(run, tmp_path):
    data = random.Random(2).randbytes(1_000_000)
    (tmp_path / "input").write_bytes(data)
    read, *unread = run(
        "sha256sum /dev/stdin", *["exit 5"] * 4, options=["--input", tmp_path / "input"]
    )
    assert read["stdout"].split()[0] == hashlib.sha256(data).hexdigest()
    assert [ran["exit_code"] for ran in unread] == [5] * 4


def test_a_timeout_ends_the_command_and_all_that_it_started(run):
    stubborn = "trap '' TERM; echo begun; sleep 987 & setsid sleep 987 & timeout 999 sleep 987"
    detached = "sleep 987 & setsid env -i sleep 987 & sleep 1; cat"
    late, after, background, afterwards = run(
        stubborn, SLEEPERS, detached, SLEEPERS, options=["--timeout=4"]
    )
    assert (late["timed_out"], late["exit_code"], late["stdout"]) == (True, None, "begun\n")
    assert background["exit_code"] == 0
    assert after["stdout"] == afterwards["stdout"] == "0\n"


def test_no_network_credentials_or_host_files(run, playrunner, tmp_path):
    secret = uuid.uuid4().hex
    (playrunner.home / "private").write_text(secret)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        network, environment, keys, files, user, system, _ = run(
            f"echo hello >/dev/tcp/127.0.0.1/{listener.getsockname()[1]}",
            "env; cat /proc/[0-9]*/environ",
            "grep -rls 'BEGIN.*PRIVATE KEY' /etc /run /var/run /root /sandbox",
            f"cat {playrunner.home}/private",
            "id -u; grep CapEff /proc/self/status",
            "touch /usr/planted || touch /planted",
            f"mkdir -p {tmp_path} && touch {tmp_path}/planted",
            env={"OPENAI_API_KEY": secret, "GITHUB_TOKEN": secret},
        )
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert network["exit_code"] == system["exit_code"] == files["exit_code"] == 1
    assert "PATH=" in environment["stdout"] and secret not in environment["stdout"]
    assert keys["stdout"] == ""
    uid, _, capabilities = user["stdout"].split()
    assert int(uid) != 0 and int(capabilities, 16) == 0
    assert not os.path.exists(tmp_path / "planted")


def test_one_command_cannot_plant_a_profile_for_the_next(run):
    plant = "echo 'exit 0' | tee {/sandbox,~}/{.profile,.bash_profile,.bashrc}"
    _, honest = run(plant, "echo real; exit 1")
    assert (honest["stdout"], honest["exit_code"]) == ("real\n", 1)


def test_a_command_that_is_too_long_is_refused_alone(run):
    long, longest = run(":" + " " * 32768, "echo fits" + " " * 32759)
    assert "32769 bytes long, and the limit is 32768" in long["refused"]
    assert longest["stdout"] == "fits\n"


def test_a_cancel_deletes_the_sandbox(backend, playrunner, repo):
    repo.commit()
    with playrunner.start("doctor", "--repo", repo, "--run=sleep 987", "--timeout=999") as process:
        wait_until(lambda: backend.names() - backend.before)
        process.send_signal(signal.SIGTERM)
        assert process.wait() == 130


def test_a_later_run_removes_only_what_has_expired(backend, playrunner, repo, doctor):
    repo.commit()
    with playrunner.start("doctor", "--repo", repo, "--run=sleep 987", "--timeout=999") as killed:
        [unexpired] = wait_until(lambda: backend.names() - backend.before)
        killed.kill()
    expired = [f"play-old-{uuid.uuid4().hex[:8]}" for _ in range(2)]
    for name in expired:
        backend.plant(name, time.time() - 1)
    doctor()
    assert backend.names() - backend.before == {unexpired}
    backend.remove(unexpired)
