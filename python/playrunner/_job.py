"""`run` and `run_async`, with the arguments and the result that ansible-runner has."""

from __future__ import annotations

import contextlib
import dataclasses
import io
import json
import os
import select
import signal
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, Protocol, TextIO

from ._binary import Error, Json, StrPath, binary

POLL_SECONDS = 0.1
COUNTERS = ("skipped", "ok", "dark", "failures", "ignored", "rescued", "processed", "changed")


class StatusHandler(Protocol):
    def __call__(self, status_data: Json, /, *, runner_config: Config) -> object: ...


@dataclasses.dataclass
class Config:
    """Where a job is. The last three are known once it is `starting`."""

    private_data_dir: str
    ident: str
    artifact_dir: str
    fact_cache: str
    command: list[str] | None = None
    cwd: str | None = None
    env: dict[str, str] | None = None


def encodable(value: object) -> object:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, uuid.UUID):
        return str(value)
    raise TypeError(f"a job cannot be given a {type(value).__name__}")


class Runner:
    """A job, and its result. Keywords that are not named here go to the binary."""

    def __init__(
        self,
        *,
        private_data_dir: StrPath | None = None,
        ident: object = None,
        artifact_dir: StrPath | None = None,
        event_handler: Callable[[Json], object] | None = None,
        status_handler: StatusHandler | None = None,
        artifacts_handler: Callable[[str], object] | None = None,
        cancel_callback: Callable[[], object] | None = None,
        finished_callback: Callable[[Runner], object] | None = None,
        **keywords: Any,
    ) -> None:
        if keywords.get("streamer"):
            raise Error("streamer is not supported. Use the commands transmit, worker and process")
        root = os.path.abspath(private_data_dir or tempfile.mkdtemp())
        if not os.path.isdir(root):
            raise ValueError(f"private_data_dir {root} is not a directory")
        name = str(uuid.uuid4() if ident is None else ident)
        base = os.path.abspath(artifact_dir or os.path.join(root, "artifacts"))
        artifacts = os.path.join(base, name)
        self.config = Config(root, name, artifacts, os.path.join(artifacts, "fact_cache"))
        self.event_handler, self.status_handler = event_handler, status_handler
        self.artifacts_handler, self.finished_callback = artifacts_handler, finished_callback
        self.cancel_callback = cancel_callback
        self.status = "unstarted"
        self.rc: int | None = None
        #: The cause, if the status is `error`.
        self.error: str | None = None
        job = {"kwargs": {**keywords, "ident": name, "artifact_dir": base}}
        self._request = json.dumps(job, default=encodable).encode() + b'\n{"eof": true}\n'
        self._as_json = bool(keywords.get("json_mode"))
        self._is_quiet, self._has_begun = False, False
        self._stop, self._over = threading.Event(), threading.Event()

    def run(self) -> tuple[str, int]:
        """Runs the job to its end. An exception from a handler cancels it, and is raised again."""
        try:
            with self._cancelling_on_signals():
                self.rc = self._work()
        except BaseException as error:
            self.status, self.rc, self.error = "error", 1, str(error)
            raise
        finally:
            self._over.set()
        if self.artifacts_handler:
            self.artifacts_handler(self.config.artifact_dir)
        if self.finished_callback:
            self.finished_callback(self)
        return self.status, self.rc

    def cancel(self) -> None:
        """Asks the job to stop, from any thread."""
        self._stop.set()

    def _work(self) -> int:
        command = [binary(), "worker", "--in-place", "--keepalive-seconds=0"]
        command += ["--private-data-dir", self.config.private_data_dir]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as worker:
            assert worker.stdin and worker.stdout
            try:
                with contextlib.suppress(BrokenPipeError), worker.stdin:
                    worker.stdin.write(self._request)
                for message in self._messages(worker):
                    self._receive(message)
            except BaseException:
                worker.terminate()
                worker.stdout.read()
                raise
        if self.status in ("unstarted", "starting", "running"):
            raise Error(f"playrunner ended with {worker.returncode} before the job did")
        if self.status == "error" and self.config.command is None:
            raise Error(self.error)
        return worker.returncode

    def _messages(self, worker: subprocess.Popen[bytes]) -> Iterator[Json]:
        assert worker.stdout
        pending, was_told = bytearray(), False
        poller = select.poll()
        poller.register(worker.stdout, select.POLLIN)
        while True:
            # Until the job has begun, a signal would end the worker with no status.
            if self._has_begun and not was_told and self._should_stop():
                worker.terminate()
                was_told = True
            if not poller.poll(POLL_SECONDS * 1000):
                continue
            if not (part := os.read(worker.stdout.fileno(), 1 << 16)):
                return
            pending += part
            if b"\n" in part:
                *lines, pending = pending.split(b"\n")
                yield from map(json.loads, lines)

    def _should_stop(self) -> bool:
        return self._stop.is_set() or bool(self.cancel_callback and self.cancel_callback())

    @contextlib.contextmanager
    def _cancelling_on_signals(self) -> Iterator[None]:
        """As in ansible-runner, but only while the job runs."""
        is_ours = not self.cancel_callback and threading.current_thread() is threading.main_thread()
        numbers = (signal.SIGINT, signal.SIGTERM) if is_ours else ()
        before = {number: signal.signal(number, lambda *_: self.cancel()) for number in numbers}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, signal.SIG_DFL if handler is None else handler)

    def _receive(self, message: Json) -> None:
        config = self.config
        if "counter" in message:
            self._record(message)
        elif "settings" in message:
            self._has_begun, self._is_quiet = True, message["settings"]["quiet"]
            cache = message["settings"]["fact_cache"] or "fact_cache"
            config.fact_cache = os.path.join(config.artifact_dir, cache)
        elif "status" in message:
            self.status, self.error = message["status"], message.get("job_explanation")
            if self.status == "starting":
                config.command, config.cwd, config.env = map(message.get, ("command", "cwd", "env"))
            if self.status_handler:
                self.status_handler(message, runner_config=config)

    def _record(self, event: Json) -> None:
        text = json.dumps(event) if self._as_json else event.get("stdout")
        if text and not self._is_quiet:
            print(text, file=sys.stdout, flush=True)
        name = f"{event['counter']}-{event['uuid']}.json"
        if self.event_handler and not self.event_handler(event):
            return
        folder = os.path.join(self.config.artifact_dir, "job_events")
        with tempfile.NamedTemporaryFile("w", dir=folder, suffix=".tmp", delete=False) as file:
            json.dump(event, file)
        os.replace(file.name, os.path.join(folder, os.path.basename(name)))

    @property
    def canceled(self) -> bool:
        return self.status == "canceled"

    @property
    def timed_out(self) -> bool:
        return self.status == "timeout"

    @property
    def errored(self) -> bool:
        return self.status == "error"

    @property
    def stdout(self) -> TextIO:
        return self._output("stdout")

    @property
    def stderr(self) -> TextIO:
        return self._output("stderr")

    def _output(self, name: str) -> TextIO:
        """Empty for a job that ended before Ansible started."""
        path = Path(self.config.artifact_dir, name)
        return path.open(encoding="utf-8") if path.exists() else io.StringIO()

    @property
    def events(self) -> Iterator[Json]:
        """The stored events in order. While the job runs, this waits for more."""
        folder, seen = Path(self.config.artifact_dir, "job_events"), set[Path]()
        while True:
            is_last = self._over.is_set() or self.status not in ("unstarted", "starting", "running")
            found = {it for it in folder.glob("[0-9]*-*.json") if "-partial" not in it.name} - seen
            seen |= found
            for path in sorted(found, key=lambda path: int(path.name.partition("-")[0])):
                yield json.loads(path.read_text(encoding="utf-8"))
            if is_last:
                return
            time.sleep(POLL_SECONDS)

    @property
    def stats(self) -> dict[str, dict[str, int]] | None:
        for event in self.events:
            if event.get("event") == "playbook_on_stats":
                return {name: event["event_data"].get(name, {}) for name in COUNTERS}
        return None

    def host_events(self, host: str) -> Iterator[Json]:
        return (it for it in self.events if it.get("event_data", {}).get("host") == host)

    def get_fact_cache(self, host: str) -> Json:
        path = Path(self.config.fact_cache, host)
        facts: Json = json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}
        return facts

    def set_fact_cache(self, host: str, data: Json) -> None:
        os.makedirs(self.config.fact_cache, mode=0o700, exist_ok=True)
        Path(self.config.fact_cache, host).write_text(json.dumps(data), encoding="utf-8")


def run(**keywords: Any) -> Runner:
    """Runs a job, and returns when it has ended. The keywords are those of `Runner`."""
    runner = Runner(**keywords)
    runner.run()
    return runner


def run_async(**keywords: Any) -> tuple[threading.Thread, Runner]:
    """Runs a job on a thread of its own."""
    runner = Runner(**keywords)
    thread = threading.Thread(target=runner.run)
    thread.start()
    return thread, runner
