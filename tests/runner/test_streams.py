"""`transmit`, `worker` and `process`, with each other and with the stock runner's."""

import base64
import itertools
import json
import os
import struct
import subprocess

import pytest

from support import tools
from support.binary import BINARY
from support.runner_jobs import (
    EOF_LINE,
    Job,
    framed,
    last_status,
    line,
    messages,
    program,
    shell_job,
    zipped,
)

FILE, LINK = 0o100644, 0o120777
NOON = 1_700_000_000


def work(playrunner, stream, *options, code=0, runner="ours", **more):
    done = playrunner(
        "worker", *options, input=stream, text=False, code=code, program=program(runner), **more
    )
    assert done.stderr == b"" or runner == "stock"
    return done.stdout


@pytest.mark.parametrize("mix", list(itertools.product(["ours", "stock"], repeat=3)), ids="-".join)
def test_every_mix_agrees(playrunner, job, tmp_path, mix):
    transmit, worker, process = mix
    os.utime(job.write("project/dir é/tool", "x" * 300_000, 0o750), (NOON, NOON))
    job.write("project/noise", noise := os.urandom(300_001))
    (job.path / "project/empty").mkdir()
    os.mkfifo(job.path / "project/pipe")
    for name, target in (("file", "noise"), ("directory", "dir é"), ("dangling", "/absent")):
        (job.path / "project" / name).symlink_to(target)
    job.write("args", "sh -c 'cp -a . $AWX_ISOLATED_DATA_DIR/copy; echo é; echo; exit 3'")
    sent = playrunner(
        "transmit", job.path, "-p", "x", "-i", 1, program=program(transmit), text=False
    )
    results = work(playrunner, sent.stdout, runner=worker, code=3)
    back = Job(tmp_path / "back")
    shown = playrunner(
        "process", back.path, "-i", 1, input=results, text=False, program=program(process)
    )

    assert shown.stdout.decode() == "é\n\n" and results.isascii() and results.endswith(EOF_LINE)
    assert [m["status"] for m in messages(results) if "status" in m] == [
        "starting",
        "running",
        "failed",
    ]
    assert back.outcome() == ("failed", 3)
    fields = ("event", "counter", "stdout", "start_line", "end_line", "runner_ident")
    assert [[event[name] for name in fields] for event in back.events()] == [
        ["verbose", 1, "é", 0, 1, "1"],
        ["verbose", 2, "", 1, 2, "1"],
    ]
    copy = back.artifacts / "copy"
    tool = (copy / "dir é/tool").stat()
    assert (tool.st_mode, tool.st_mtime, tool.st_size) == (0o100750, NOON, 300_000)
    assert (copy / "file").read_bytes() == noise and (copy / "empty").is_dir()
    assert [os.readlink(copy / name) for name in ("directory", "dangling")] == ["dir é", "/absent"]
    assert not (copy / "pipe").exists()


@pytest.mark.parametrize(("transmit", "worker"), [("ours", "stock"), ("stock", "ours")])
def test_a_role_and_an_inventory_cross_between_runners(playrunner, job, ansible, transmit, worker):
    job.write("project/roles/greet/tasks/main.yml", "- debug: {var: number}")
    hosts = job.write("other/hosts", "one ansible_connection=local")
    role = ["-r", "greet", "--role-vars", "number=5", "--role-skip-facts", "--inventory", hosts]
    sent = playrunner("transmit", job.path, *role, program=program(transmit), text=False)
    results = messages(work(playrunner, sent.stdout, runner=worker))
    (ok,) = [m["event_data"] for m in results if m.get("event") == "runner_on_ok"]
    assert (ok["host"], ok["res"]["number"]) == ("one", 5)


def test_keyword_arguments_of_the_python_interface(playrunner, ansible):
    task = {"debug": {"msg": "{{ a }} {{ lookup('env', 'B') }}"}, "tags": "t"}
    kwargs = {
        "ident": 12,
        "playbook": [{"hosts": "all", "gather_facts": False, "tasks": [task, {"fail": {}}]}],
        "inventory": {"all": {"hosts": {"one": {"ansible_connection": "local"}}}},
        "extravars": {"a": 1},
        "envvars": {"B": True, "JOB_ID": 12},
        "tags": "t",
        "skip_tags": [],
        "fact_cache_type": "",
        "settings": {"suppress_output_file": True},
    }
    results = messages(work(playrunner, line(kwargs=kwargs) + EOF_LINE))
    (ok,) = [m for m in results if m.get("event") == "runner_on_ok"]
    assert (ok["event_data"]["res"]["msg"], ok["job_id"], ok["runner_ident"]) == (
        "1 True",
        12,
        "12",
    )
    assert sorted(results[-2]["zipfile"].namelist()) == ["command", "job_events/", "rc", "status"]


def test_a_time_keeps_its_instant_between_zones(playrunner, job, tmp_path):
    os.utime(job.write("facts", ""), (NOON + 1, NOON + 1))
    sent = playrunner("transmit", *job.script("true"), text=False, env={"TZ": "UTC0"}).stdout
    work(playrunner, sent, "--private-data-dir", tmp_path / "far", env={"TZ": "EST5"})
    assert (tmp_path / "far/facts").stat().st_mtime == NOON + 1


def test_settings_as_a_keyword_apply_and_keepalives_fill_the_silence(playrunner):
    stream = shell_job("sleep 600", settings={"job_timeout": 1})
    results = work(playrunner, stream, env={"ANSIBLE_RUNNER_KEEPALIVE_SECONDS": 0.05}, code=254)
    assert last_status(results)["status"] == "timeout"
    assert {"event": "keepalive", "counter": 0, "uuid": 0} in messages(results)
    assert results.endswith(EOF_LINE)


def test_the_directory_is_deleted_when_it_is_temporary_or_on_request(playrunner, job, tmp_path):
    job.write("stale", "")
    work(playrunner, shell_job("test ! -e stale"), "--private-data-dir", job.path, "--delete")
    (scratch := tmp_path / "scratch").mkdir()
    work(playrunner, shell_job("true"), env={"TMPDIR": scratch})
    assert not job.path.exists() and not os.listdir(scratch)
    results = work(playrunner, b"", "--private-data-dir", playrunner.home, "--delete", code=1)
    assert (
        "system directory" in last_status(results)["job_explanation"] and playrunner.home.exists()
    )


def test_what_a_job_made_read_only_is_deleted_too(playrunner, job):
    # Root would not notice the mode.
    unprivileged = ["--dev-bind", "/", "/", "--cap-drop", "ALL", BINARY]
    arguments = [*unprivileged, "worker", "--private-data-dir", job.path, "--delete"]
    stream = shell_job("mkdir -p cache/module && touch cache/module/file && chmod -R a-w cache")
    playrunner(*arguments, program=tools.apt("bwrap", "bubblewrap"), input=stream, text=False)
    assert not job.path.exists()


def test_base64_may_have_line_breaks(playrunner):
    archive = zipped(("args", "true", FILE), ("padding", os.urandom(200_000), FILE))
    wrapped = line(zipfile=len(archive)) + base64.encodebytes(archive)
    work(playrunner, line(kwargs={}) + wrapped + EOF_LINE)


def declaring(size, count):
    """A zip whose entries claim this size."""
    archive = zipped(*((f"f{index}", "content", FILE) for index in range(count)))
    return archive.replace(struct.pack("<II", 7, 7), struct.pack("<II", 7, size))


KWARGS = line(kwargs={"playbook": "p.yml", "ident": 1})
BAD_JOBS = {
    "unknown keyword": (line(kwargs={"playbook": "p.yml", "newkey": 1}) + EOF_LINE, "newkey"),
    "wrong type": (line(kwargs={"playbook": "p", "envvars": [1]}) + EOF_LINE, "envvars"),
    "ident": (line(kwargs={"playbook": "p", "ident": "../../sibling"}) + EOF_LINE, "outside"),
    "no playbook": (line(kwargs={}) + EOF_LINE, "no playbook"),
    "no kwargs": (EOF_LINE, "no kwargs"),
    "empty": (b"", "truncated"),
    "text": (b"hello\n", "not JSON"),
    "cut zip": (shell_job("true")[:-60], "truncated"),
    "huge zip": (KWARGS + line(zipfile=1 << 50), "16 GiB"),
    "not a zip": (KWARGS + framed(b"hello") + EOF_LINE, "cannot receive"),
    "bomb": (KWARGS + framed(declaring(0xF000_0000, 5)) + EOF_LINE, "16 GiB"),
    "false size": (KWARGS + framed(declaring(2, 1)) + EOF_LINE, "f0"),
    **{
        name: (KWARGS + framed(zipped(*entries)) + EOF_LINE, message)
        for name, entries, message in [
            ("parent", [("../sibling/f", "", FILE)], "leaves its directory"),
            ("through a link", [("l", "../sibling", LINK), ("l/f", "", FILE)], "l is a link"),
            ("linked artifacts", [("artifacts", "../sibling", LINK)], "artifacts is a link"),
            ("bad file", [("env/settings", "{", FILE)], "env/settings"),
        ]
    },
}


@pytest.mark.parametrize("name", BAD_JOBS)
def test_a_bad_job_gets_an_error_status_and_touches_nothing_else(playrunner, job, tmp_path, name):
    stream, cause = BAD_JOBS[name]
    (sibling := tmp_path / "sibling").mkdir()
    results = work(playrunner, stream, "--private-data-dir", job.path, "--debug", code=None)
    status = last_status(results)
    assert status["status"] == "error" and cause in status["job_explanation"]
    assert results.endswith(EOF_LINE) and not os.listdir(sibling)


def test_a_file_replaces_a_link_and_not_its_target(playrunner, job):
    target = job.write("../target", "precious")
    (job.path / "script").symlink_to(target)
    work(playrunner, shell_job("true"), "--private-data-dir", job.path)
    assert target.read_text() == "precious"


def test_artifacts_that_the_job_replaced_with_a_link_are_not_followed(playrunner, job):
    outside = job.write("../outside/file", "").parent
    script = f"rm -r $AWX_ISOLATED_DATA_DIR; ln -s {outside} $AWX_ISOLATED_DATA_DIR"
    results = work(playrunner, shell_job(script), code=1)
    assert "with a link" in last_status(results)["job_explanation"]
    assert b"zipfile" not in results and os.listdir(outside) == ["file"]


def test_a_closed_stream_ends_the_job(playrunner, job):
    options = {"stdin": subprocess.PIPE, "text": False}
    with playrunner.start("worker", "--private-data-dir", job.path, **options) as worker:
        worker.stdin.write(shell_job("yes"))
        worker.stdin.close()
        worker.stdout.readline()
        worker.stdout.close()
        assert b"cannot write the result stream" in worker.stderr.read()
    assert job.outcome() == ("error", 1)


def test_transmit_names_a_full_disk(playrunner, job):
    with open("/dev/full", "w") as full:
        done = playrunner("transmit", job.path, "-p", "x", stdout=full, code=1)
    assert "No space left" in done.stderr


def test_process_shows_stray_text_and_carries_on(playrunner, job):
    results = b"WARNING: no passwd entry\n" + work(playrunner, shell_job("echo hello"))
    done = playrunner("process", job.path, "-i", 1, input=results, text=False)
    assert b"no passwd entry" in done.stderr and done.stdout == b"hello\n"
    assert job.outcome() == ("successful", 0)


@pytest.mark.parametrize(("cut", "code"), [(len(EOF_LINE), 0), (100, 1)])
def test_process_reports_a_truncated_stream(playrunner, job, cut, code):
    results = work(playrunner, shell_job("echo hello"))[:-cut]
    done = playrunner("process", job.path, "-i", 1, input=results, text=False, code=code)
    assert b"truncated" in done.stderr
    assert job.outcome() == ("error", 1) and len(job.events()) == 1


def test_process_reports_the_workers_error_and_refuses_an_id_that_is_a_path(playrunner, job):
    error = line(status="error", job_explanation="the cause") + EOF_LINE
    assert b"the cause" in playrunner("process", job.path, input=error, text=False).stderr
    event = json.dumps({"counter": 1, "uuid": "x/../../y"}) + "\n"
    assert "unusable id" in playrunner("process", job.path, input=event, code=1).stderr
