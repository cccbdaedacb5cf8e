"""The runner's own cost beside ansible-runner 2.4.3. A script stands in for Ansible at first."""

import base64
import json
import os
import select
import subprocess
import time
import uuid
from pathlib import Path

from benchmarks.harness import MIB, Bench
from support import tools
from support.binary import wait_until
from support.runner_jobs import Job, stock

CALLBACK_TIMER = Path(__file__).parent / "peers/callback_timer.py"


def marker(fields):
    text = base64.b64encode(json.dumps(fields).encode()).decode()
    pieces = (text[start : start + 78] for start in range(0, len(text), 78))
    return "\x1b[K" + "".join(f"{piece}\x1b[{len(piece)}D" for piece in pieces) + "\x1b[K"


def event(text):
    data = {"host": "one", "task": "A task", "res": {f"key{i}": "value " * 4 for i in range(20)}}
    opening = {"uuid": str(uuid.uuid4()), "event": "runner_on_ok", "event_data": data}
    return marker(opening) + text + marker({})


def run(bench: Bench) -> None:
    scale = 0.05 if bench.quick else 1
    playrunner = bench.playrunner()
    runners = (bench.binary, stock())
    playrunner.env["PATH"] = f"{tools.ansible()}:{playrunner.env['PATH']}"

    def both(*arguments, stdin=os.devnull, runs=3, runners=runners, **options):
        def once(runner):
            with open(stdin) as source:
                streams = {"stdin": source, "stdout": subprocess.DEVNULL}
                return bench.once([runner, *arguments], env=playrunner.env, **streams, **options)

        return [bench.repeat(lambda runner=runner: once(runner), runs) for runner in runners]

    def report(name, samples, memory=False):
        bench.ratio(f"{name}: CPU", *([s.cpu * 1000 for s in side] for side in samples), "ms")
        if memory:
            bench.ratio(f"{name}: memory", *([s.mib for s in side] for side in samples), "MiB")

    def through_worker(output, **options):
        # The output is outside the job, so that unpacking it is not counted.
        source = bench.directory() / "output"
        source.write_text(output)
        stream = source.with_name("stream")
        with stream.open("w") as file:
            playrunner(
                "transmit", *Job(bench.directory()).script(f"exec cat {source}"), stdout=file
            )
        return both("worker", stdin=stream, **options)

    report("`worker --worker-info`", both("worker", "--worker-info", runs=21, weigh=False))
    count = int(10_000 * scale)
    events = "".join(event("ok: [one]\n") for _ in range(count))
    usual = through_worker(events)
    report(f"{count:,} events through the worker", usual)
    events = "".join(event("ok: [one]\n") for _ in range(count * 10))
    [many] = through_worker(events, runners=[bench.binary])
    bench.growth(f"{count * 10:,} events", usual[0], many)
    size = int(20e6 * scale)
    large = event(("x" * 99 + "\n") * (size // 100))
    report(f"{size / 1e6:g} MB in one event", through_worker(large), memory=True)
    for count in (int(100_000 * scale), int(200_000 * scale)):
        report(
            f"{count:,} `ESC[K` in one event", through_worker(event("\x1b[Kline of text\n" * count))
        )

    small, noise = Job(bench.directory()), Job(bench.directory())
    count = int(5000 * scale)
    for index in range(count):
        small.write(
            f"project/{index // 50}/{index}.yml",
            f"- name: Task {index}\n  ping:\n" * (1 + index % 60),
        )
    report(f"transmit of {count:,} small files", both("transmit", small.path, "-p", "x"))
    size = int(200 * scale)
    noise.write("project/noise", os.urandom(size * MIB))
    report(f"transmit of {size} MiB of noise", both("transmit", noise.path, "-p", "x"), memory=True)

    def cancel(runner):
        job = Job(bench.directory())
        pid = job.path / "project/pid"
        script = job.script("echo $$ > new; mv new pid; exec sleep 60")
        with playrunner.start("run", *script, program=runner) as process:
            wait_until(pid.exists)
            child = os.pidfd_open(int(pid.read_text()))
            started = time.perf_counter()
            process.terminate()
            select.select([child], [], [])
            elapsed = time.perf_counter() - started
            os.close(child)
        return elapsed * 1000

    delays = (bench.repeat(lambda runner=runner: cancel(runner), 3) for runner in runners)
    bench.ratio("Cancel to the last process gone", *delays, "ms")

    def whole_job(runner):
        job = Job(bench.directory())
        job.write("project/callback_plugins/callback_timer.py", CALLBACK_TIMER.read_text())
        sample = bench.once([runner, "run", *job.playbook(tasks)], env=playrunner.env)
        return sample.cpu, float((job.path / "project/callback_seconds").read_text())

    tasks = [{"debug": {"msg": "x"}, "loop": list(range(10))}] * int(100 * scale)
    # In turns, because the difference is smaller than a machine's drift.
    rounds = bench.repeat(lambda: [whole_job(runner) for runner in runners])
    for index, part in enumerate(["with Ansible", "in callbacks alone"]):
        sides = ([both[side][index] for both in rounds] for side in (0, 1))
        bench.ratio(f"{len(tasks) * 10:,} loop items: CPU {part}", *sides, "s")
