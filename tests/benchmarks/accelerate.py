"""A 40-task job over SSH with `become`, beside ansible-runner 2.4.3 and Mitogen."""

import asyncio
import contextlib
import json
import os
import tempfile
import threading
from pathlib import Path

from benchmarks.harness import Bench
from support import tools
from support.runner_jobs import Job, stock
from support.ssh_host import Host, free_port

# Hosts, and the milliseconds of a round trip.
CASES = [(1, 0), (1, 20), (10, 0)]


def tasks():
    for number in range(5):
        folder = f"/srv/work/{number}"
        yield from [
            {"file": {"path": folder, "state": "directory"}},
            {"copy": {"content": f"{number}\n", "dest": f"{folder}/copied"}},
            {"template": {"src": "service.j2", "dest": f"{folder}/service"}},
            {"lineinfile": {"path": f"{folder}/service", "line": "debug = no"}},
            {"stat": {"path": f"{folder}/service"}, "register": "found"},
            {"command": f"cat {folder}/copied"},
            {"file": {"path": f"{folder}/copied", "mode": "0600"}},
            {"assert": {"that": "found.stat.exists"}},
        ]


@contextlib.contextmanager
def delayed(port, seconds):
    """A port that leads to `port`, with this much added to each round trip."""

    async def carry(reader, writer):
        # Each piece keeps its own time, so that delays overlap as on a wire.
        with contextlib.suppress(OSError):
            while data := await reader.read(1 << 16):
                loop.call_later(seconds / 2, writer.write, data)
        loop.call_later(seconds, writer.close)

    async def accept(reader, writer):
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(carry(reader, far_writer), carry(far_reader, writer))

    loop, near = asyncio.new_event_loop(), free_port()
    loop.run_until_complete(asyncio.start_server(accept, "127.0.0.1", near))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    yield near


def shared_connections_cpu(sockets):
    """SSH's masters leave the job's process tree, so their time is read apart."""
    seconds = 0
    for path in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (path / "cmdline").read_bytes().startswith(f"ssh: {sockets}".encode()):
                fields = (path / "stat").read_text().rpartition(") ")[2].split()
                seconds += (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
    return seconds


def run(bench: Bench) -> None:
    playrunner = bench.playrunner()
    playrunner.env["PATH"] = f"{tools.ansible()}:{playrunner.env['PATH']}"
    [packages] = tools.venv("mitogen").parent.glob("lib/*/site-packages")
    mitogen = {
        "PYTHONPATH": str(packages),
        "ANSIBLE_STRATEGY_PLUGINS": f"{packages}/ansible_mitogen/plugins/strategy",
        "ANSIBLE_STRATEGY": "mitogen_linear",
    }
    contenders = {
        "playrunner": (bench.binary, {"PLAYRUNNER_ACCELERATE": "1"}),
        "ansible-runner": (stock(), {}),
        "Mitogen": (stock(), mitogen),
    }

    def once(name, hosts, ports):
        job, (program, variables) = Job(bench.directory()), contenders[name]
        members = {
            f"host{port}": host.variables(ansible_port=port)
            for host, port in zip(hosts, ports, strict=True)
        }
        job.write("inventory", json.dumps({"all": {"hosts": members}}))
        job.write("project/service.j2", "name = {{ ansible_facts.hostname }}\n")
        job.write(
            "project/play.yml", json.dumps([{"hosts": "all", "become": True, "tasks": [*tasks()]}])
        )
        for host in hosts:
            host.sh("rm -rf /srv/work/*")
        before = sum(host.cpu() for host in hosts)
        with tempfile.TemporaryDirectory() as sockets:
            env = {**playrunner.env, **variables, "ANSIBLE_SSH_CONTROL_PATH_DIR": sockets}
            sample = bench.once(
                [program, "run", job.path, "-i", 1, "-p", "play.yml"], env=env, weigh=False
            )
            controller = sample.cpu + shared_connections_cpu(sockets)
        assert job.read("stdout").count(" ok=41 ") == len(hosts)
        return sample.wall, controller, sum(host.cpu() for host in hosts) - before

    for count, latency in CASES[: 1 if bench.quick else None]:
        with contextlib.ExitStack() as stack:
            hosts = [stack.enter_context(Host(bench.directory())) for _ in range(count)]
            ports = [
                stack.enter_context(delayed(host.port, latency / 1000)) if latency else host.port
                for host in hosts
            ]
            # In turns, so that a busy machine slows each alike.
            rounds = bench.repeat(lambda: {it: once(it, hosts, ports) for it in contenders}, 3)  # noqa: B023
        case = f"{count} host{'s' * (count > 1)}{f', {latency} ms away' * bool(latency)}"
        for index, figure in enumerate(["time", "controller's CPU", "hosts' CPU"]):
            ours, *peers = ([it[name][index] for it in rounds] for name in contenders)
            for name, peer in zip([*contenders][1:], peers, strict=True):
                bench.ratio(f"{case}: {figure}, beside {name}", ours, peer, "s")
