"""A journalled run that a program steps through, decides and forks."""

from __future__ import annotations

import dataclasses
import json
import os
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Literal

from ._binary import Error, Json, StrPath, output, start
from ._reports import flags

State = Literal["finished", "held", "would_run", "aborted", "interrupted", "running"]
# By the names that `procedure log --state` gives. A run in any other state awaits a resume.
STATES: dict[str, State] = {
    "held": "held",
    "running": "running",
    "aborted": "aborted",
    "succeeded": "finished",
    "failed": "finished",
}


@dataclasses.dataclass(frozen=True)
class Pending:
    """The step that a run stopped before. Secrets in its arguments are hidden."""

    task: str
    host: str
    path: str
    action: str
    arguments: str


class Procedure:
    """The run in a journal. Nothing runs between calls, so another process may carry it on.

    `state`, `rc` and `pending` are as the journal had them, or as the last call left them.
    """

    def __init__(
        self,
        journal: StrPath,
        *,
        actor: str | None = None,
        env: Mapping[str, str] | None = None,
        event_handler: Callable[[Json], object] | None = None,
    ) -> None:
        self._prepare(journal, actor, env, event_handler)
        now = json.loads(self._ask("log", "--state"))
        self.state: State = STATES.get(now["state"], "interrupted")
        self.rc: int | None = now.get("exit_code")
        self.pending = Pending(**now["pending"]) if "pending" in now else None

    def _prepare(
        self,
        journal: StrPath | None,
        actor: str | None,
        env: Mapping[str, str] | None,
        event_handler: Callable[[Json], object] | None,
    ) -> Procedure:
        """All that a run needs before it has a journal to read."""
        self._journal = None if journal is None else Path(journal).absolute()
        self._actor, self._env, self._event_handler = actor, env, event_handler
        self.events: list[Json] = []
        return self

    @property
    def journal(self) -> Path:
        if self._journal is None:
            raise Error("a simulation has no journal")
        return self._journal

    def approve(self, reason: str | None = None) -> Procedure:
        """Runs the held task, and goes on to the next gate or the end."""
        return self._decide("approve", reason).resume()

    def deny(self, reason: str | None = None) -> Procedure:
        """Fails the held task without running it, and goes on."""
        return self._decide("deny", reason).resume()

    def skip(self, reason: str | None = None) -> Procedure:
        """Passes over the held task, and goes on."""
        return self._decide("skip", reason).resume()

    def abort(self, reason: str | None = None) -> Procedure:
        """Ends the run for good."""
        self._decide("abort", reason)
        self.state, self.rc, self.pending = "aborted", 1, None
        return self

    def resume(self, in_doubt: Literal["rerun", "done", "abort"] | None = None) -> Procedure:
        """Carries on, repeating no effect. A run that is still held says where."""
        return self._run(["procedure", "resume", *flags({"in_doubt": in_doubt})], [self.journal])

    def fork(
        self, at: int, result: Mapping[str, object] | None = None, *, into: StrPath | None = None
    ) -> Procedure:
        """A new run that keeps the steps up to `at`, with `result` laid over that step's.

        It is a simulation, unless `into` names a new journal. Then the later steps really run.
        """
        fork = object.__new__(Procedure)._prepare(into, self._actor, self._env, self._event_handler)
        edit = None if result is None else json.dumps(result)
        words = flags({"at": at, "result": edit, "live": bool(into), "into": fork._journal})
        return fork._run(["procedure", "fork", *words], [self.journal])

    def log(self) -> list[Json]:
        """The journal's records, less what is encrypted."""
        return [json.loads(line) for line in self._ask("log", "--format=json").split("\n") if line]

    def step(self, number: int) -> Json:
        """One step's arguments and result, with secrets hidden."""
        step: Json = json.loads(self._ask("log", f"--step={number}"))
        return step

    def _ask(self, command: str, *options: str) -> str:
        return output(["procedure", command, *options, self.journal], env=self._env)

    def _decide(self, decision: str, reason: str | None) -> Procedure:
        self._ask(decision, *flags({"actor": self._actor, "reason": reason}))
        return self

    def _run(
        self, command: Sequence[str], rest: Sequence[StrPath], cwd: StrPath | None = None
    ) -> Procedure:
        options = flags({"format": "json", "unattended": True, "actor": self._actor})
        events: list[Json] = []
        with tempfile.TemporaryFile("w+", errors="replace") as errors:
            with start([*command, *options, *rest], cwd, self._env, errors) as process:
                assert process.stdout
                try:
                    for line in process.stdout:
                        events.append(json.loads(line))
                        if self._event_handler:
                            self._event_handler(events[-1])
                except BaseException:
                    # Running steps finish first, so the run can be resumed.
                    process.terminate()
                    process.stdout.read()
                    raise
            errors.seek(0)
            stderr = errors.read()
        stops = (it["event_data"] for it in events if it["event"] == "playrunner_on_stop")
        stop: Json = next(stops, {"state": "finished", "pending": None})
        # Ansible's own errors begin otherwise, and come with its exit code.
        refusals = [line for line in stderr.splitlines() if line.startswith("error: ")]
        if process.returncode == 1 and refusals and stop["state"] != "aborted":
            raise Error.of(stderr[stderr.index(refusals[0]) :], 1)
        if process.returncode and not events:
            raise Error.of(stderr, process.returncode)
        self.state, self.rc, self.events = stop["state"], process.returncode, events
        self.pending = stop["pending"] and Pending(**stop["pending"])
        return self


def play(
    playbook: StrPath,
    *arguments: str,
    journal: StrPath,
    gates: Sequence[str] = ("*",),
    accelerate: bool = False,
    actor: str | None = None,
    cwd: StrPath | None = None,
    env: Mapping[str, str] | None = None,
    event_handler: Callable[[Json], object] | None = None,
) -> Procedure:
    """Runs a playbook up to its first gate. By default every task is one.

    `arguments` are those of ansible-playbook, and `journal` is a new directory.
    """
    run = object.__new__(Procedure)._prepare(journal, actor, env, event_handler)
    globs = [gates] if isinstance(gates, str) else list(gates)
    options = flags({"journal": run.journal, "gate": globs, "accelerate": accelerate})
    return run._run(["play", *options], [os.fspath(playbook), *arguments], cwd)
