"""Statuses and events are posted as ansible-runner's HTTP plugin posts them."""

import contextlib
import json
import re
import socket
import socketserver
import tempfile
import threading
from http.server import BaseHTTPRequestHandler

import pytest

from support import tools
from support.binary import wait_until
from support.runner_jobs import ansible_environment, last_status


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.posts.append((self.path, self.headers, body))
        self.send_response(self.server.answer(body))
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def receiver(kind, answer=lambda body: 204):
    with tempfile.TemporaryDirectory() as folder:
        if kind == "socket":
            server = socketserver.UnixStreamServer(f"{folder}/events", Handler)
            server.url = server.server_address
        else:
            server = socketserver.TCPServer(("127.0.0.1", 0), Handler)
            server.url = f"http://127.0.0.1:{server.server_address[1]}/hook?token=hunter2"
        server.posts, server.answer = [], answer
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        with server:
            yield server
            server.shutdown()


def outline(posts):
    return [
        (path, head["Content-Type"], head["X-Team"], body.get("status") or body["event"], {*body})
        for path, head, body in posts
    ]


@pytest.mark.parametrize("kind", ["socket", "url"])
def test_it_posts_what_the_plugin_posts(playrunner, job, kind):
    bin = tools.venv("runner-http")
    playrunner.env.update(ansible_environment(playrunner, tools.ansible()))
    # The plugin loads into the stock runner from here.
    [plugin] = bin.parent.glob("lib/*/site-packages")
    stock = {"program": tools.ansible() / "ansible-runner", "env": {"PYTHONPATH": plugin}}
    arguments, seen = job.playbook([{"debug": {"msg": "é"}}]), []
    for options in (stock, {}):
        with receiver(kind) as server:
            settings = {"runner_http_url": server.url, "runner_http_path": "/events/"}
            settings["runner_http_headers"] = {"X-Team": "blue"}
            job.write("env/settings", json.dumps(settings))
            playrunner("run", *arguments, **options)
        seen.append(outline(server.posts))
    assert seen[0] == seen[1]
    bodies = [body for _, _, body in server.posts]
    assert [body.get("status") for body in (*bodies[:2], bodies[-1])] == [
        *("starting", "running", "successful")
    ]
    assert all(event in job.events() for event in bodies[2:-1])
    # ansible-operator refuses an event whose time is written in any other way.
    assert all(re.fullmatch(r"[\d-]+T[\d:.]+\+00:00", it["created"]) for it in bodies[2:-1])


def test_the_variables_outrank_the_settings_in_a_worker_and_in_process(playrunner, job, tmp_path):
    job.write("env/settings", "{runner_http_url: /nowhere, runner_http_path: /other}")
    stream = playrunner("transmit", *job.script("echo hello; exit 3"), text=False).stdout
    for command in (["worker"], ["process", tmp_path / "results"]):
        with receiver("socket") as server:
            env = {"RUNNER_HTTP_URL": server.url, "RUNNER_HTTP_PATH": "/events/"}
            stream = playrunner(*command, input=stream, text=False, env=env, code=None).stdout
        said = [(path, body.get("status") or body["stdout"]) for path, _, body in server.posts]
        assert said == [("/events/", it) for it in ("starting", "running", "hello", "failed")]


@pytest.mark.parametrize("address", ["/nowhere/socket", "http://me:hunter2@127.0.0.1:{port}/"])
def test_a_receiver_that_is_down_fails_the_job_before_it_runs(playrunner, job, address):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        job.write(
            "env/settings", f"runner_http_url: {address.format(port=closed.getsockname()[1])}"
        )
        arguments = job.script("touch ran")
        error = playrunner("run", *arguments, code=1).stderr
        stream = playrunner("transmit", *arguments, text=False).stdout
        results = playrunner("worker", input=stream, text=False, code=1).stdout
    assert re.search("cannot post to the event receiver .*(refused|No such file)", error)
    assert "hunter2" not in error
    assert last_status(results)["job_explanation"] in error
    assert job.outcome() == ("error", 1)
    assert not (job.path / "project/ran").exists()


def test_a_refused_event_ends_the_job(playrunner, job):
    with receiver("url", lambda body: 400 if "status" in body else 503) as server:
        job.write("env/settings", f"runner_http_url: {server.url}")
        error = playrunner("run", *job.script("echo one; sleep 600"), code=1).stderr
    assert "it answered 503 Service Unavailable" in error and "hunter2" not in error


def test_a_receiver_that_hangs_does_not_hold_up_a_cancel(playrunner, job):
    release = threading.Event()

    def answer(body):
        if "counter" in body:
            release.wait()
        return 204

    with receiver("url", answer) as server:
        job.write("env/settings", f"runner_http_url: {server.url}")
        with playrunner.start("run", *job.script("echo one; sleep 600")) as process:
            wait_until(lambda: len(server.posts) == 3)
            process.terminate()
            assert "it did not answer" in process.stderr.read()
        release.set()


@pytest.mark.parametrize(
    ("settings", "env", "named"),
    [
        ("runner_http_uri: /socket", {}, "runner_http_uri"),
        ("bootstrap_servers: 127.0.0.1", {}, "bootstrap_servers"),
        ("nats_subject_id: jobs", {}, "nats_subject_id"),
        ("", {"RUNNER_BEATS_HOST": "127.0.0.1"}, "RUNNER_BEATS_HOST"),
        ("runner_http_url: ftp://127.0.0.1/", {}, "runner_http_url"),
        ("runner_http_headers: text", {}, "runner_http_headers"),
        ("{runner_http_url: /socket, runner_http_headers: {a b: c}}", {}, '"a b"'),
    ],
)
def test_a_plugins_setting_is_never_ignored(playrunner, job, settings, env, named):
    job.write("env/settings", settings)
    assert named in playrunner("run", *job.script("touch ran"), env=env, code=1).stderr
    assert not (job.path / "project/ran").exists()
