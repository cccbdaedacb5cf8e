"""A real Receptor mesh: a control node, and two execution nodes that run jobs in the image."""

import contextlib
import json
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import ee_tools, tools
from support.binary import DEADLINE, Playrunner, wait_until
from support.forge_gitea import Organisation, gitea  # noqa: F401
from support.jobs_controller import ORDINARY, Job, commit_a_defect, inventory_script
from support.repos import Repo

WORK_TYPE = "ansible-runner"


class Mesh:
    """The node `stock` has the stock worker, and `ours` has playrunner."""

    def __init__(self, home):
        self.home, self.user = home, Playrunner(home)
        self.control = [ee_tools.programs() / "receptorctl", "--socket", home / "control.sock"]

    @contextlib.contextmanager
    def running(self):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        self.user("link", self.home / "aliases")
        workers = {"stock": tools.ansible(), "ours": self.home / "aliases"}
        with contextlib.ExitStack() as stack:
            self.start(stack, "control", {"tcp-listener": {"bindaddr": "127.0.0.1", "port": port}})
            wait_until((self.home / "control.sock").exists, "the control node")
            for name, directory in workers.items():
                command = {"command": str(directory / "ansible-runner"), "params": "worker"}
                command |= {"worktype": WORK_TYPE, "allowruntimeparams": True}
                peer = {"tcp-peer": {"address": f"127.0.0.1:{port}"}}
                self.start(stack, name, peer, {"work-command": command})
            wait_until(lambda: set(workers) <= set(self.routes()), "the execution nodes")
            yield self

    def start(self, stack, name, *roles):
        node = {"node": {"id": name, "datadir": str(self.home / name)}}
        control = {"service": "control", "filename": str(self.home / f"{name}.sock")}
        config = self.home / f"{name}.yml"
        config.write_text(json.dumps([node, {"control-service": control}, *roles]))
        log = stack.enter_context((self.home / f"{name}.log").open("w"))
        options = {"program": ee_tools.receptor(), "stdout": log, "stderr": log}
        stack.callback(stack.enter_context(self.user.start("--config", config, **options)).kill)

    def receptorctl(self, *args):
        return self.user(*self.control[1:], *args, program=self.control[0]).stdout

    def routes(self):
        return json.loads(self.receptorctl("status", "--json"))["RoutingTable"]

    def submit(self, job, node):
        payload = job.directory.with_suffix(".payload")
        payload.write_bytes(job.transmit())
        params = f"params=--private-data-dir={job.directory}-on-node --delete"
        options = ["--node", node, "--payload", payload, "--param", params]
        return self.receptorctl("work", "submit", WORK_TYPE, *options).split()[-1]

    def run(self, job, node):
        command = [*self.control, "work", "results", self.submit(job, node)]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as results:
            return job.process(results.stdout)


@pytest.fixture(scope="module")
def isolation():
    return ee_tools.isolation(ee_tools.image())


@pytest.fixture(scope="module")
def mesh(tmp_path_factory):
    with Mesh(tmp_path_factory.mktemp("mesh")).running() as mesh:
        yield mesh


def test_two_slices_review_each_pull_request_once(tmp_path, mesh, isolation, model, gitea):  # noqa: F811
    organisation = Organisation(gitea, "example")
    names = ["api", "app", "web", "lib"]  # One in each of four shards.
    repositories = [organisation.repository(name, {"a.py": "a = 1\n"}) for name in names]
    pulls = [r.pull({"a.py": "a = 2\n"}) for r in [*repositories, repositories[0]]]
    variables = {"review_orgs": organisation.url, "post_results": "yes"}
    hosts = [(f"shard-{number}", {"review_shard": f"{number}/4"}) for number in range(1, 5)]

    def run_slice(number, node):
        files = {"inventory/hosts": inventory_script(dict(hosts[number::2]))}
        env = {**model.env, **gitea.env}
        # Containers are named by ident, and both nodes share this machine's engine.
        job = Job(tmp_path / node, variables, env, files=files, ident=f"slice-{node}", **isolation)
        return mesh.run(job, node)

    with ThreadPoolExecutor() as pool:
        slices = list(pool.map(run_slice, [0, 1], ["stock", "ours"]))
    assert [result.status for result in slices] == ["successful"] * 2, [s.text for s in slices]
    shares = [[target["target"] for target in result.verdict["targets"]] for result in slices]
    assert all(shares), "each slice should have work"
    assert sorted(sum(shares, [])) == sorted(f"{p.repository.path}#{p.number}" for p in pulls)
    assert [len(pull.comments()) for pull in pulls] == [1] * len(pulls)
    assert len(model.requests("security")) == len(pulls)
    for result in slices:
        assert "lenses" in result.stages
        assert result.data("playbook_on_stats")[0]["changed"] == {"localhost": 1}


def test_an_ordinary_playbook_crosses_the_mesh(tmp_path, mesh, isolation):
    result = mesh.run(Job(tmp_path / "job", playbook=ORDINARY, ident="plain", **isolation), "ours")
    assert result.status == "successful" and "hello 42" in result.text


@pytest.mark.parametrize("node", ["stock", "ours"])
def test_a_cancel_through_receptorctl_ends_the_container(tmp_path, mesh, isolation, model, node):
    commit_a_defect(Repo(tmp_path / "job/project"), model)
    release = threading.Event()
    model.answer = lambda *_: release.wait(DEADLINE * 2) and 500
    ident = f"cancelled-on-{node}"
    job = Job(tmp_path / "job", {"review_type": "commit"}, model.env, ident=ident, **isolation)
    unit = mesh.submit(job, node)

    def is_running():
        return ee_tools.docker("ps", "--quiet", f"--filter=name=ansible_runner_{ident}")

    try:
        wait_until(lambda: model.calls, "the review to ask the model")
        assert is_running()
        mesh.receptorctl("work", "cancel", unit)
        wait_until(lambda: not is_running(), "the container to end")
    finally:
        release.set()
    output = mesh.home / node / node / unit / "stdout"
    wait_until(lambda: b'"canceled"' in output.read_bytes(), "the worker's last status")
