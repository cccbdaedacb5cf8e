# SPDX-License-Identifier: Apache-2.0
"""Asks playrunner before each action, so that a run can be held, journalled and replayed.

Ansible still decides order, conditions, loops and variables. This wraps two plugin loaders,
which is not a supported interface, so playrunner accepts only the versions it is tested on.
Every failure here ends the process: Ansible would log an exception and run the task anyway.
"""

from __future__ import annotations

import argparse
import atexit
import collections
import contextlib
import datetime
import functools
import hashlib
import inspect
import json
import os
import re
import signal
import socket
import sys
import threading
import time
import types
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from ansible import context, errors
from ansible.executor import task_executor
from ansible.executor.task_queue_manager import TaskQueueManager
from ansible.plugins import action as action_plugins
from ansible.plugins.callback import CallbackBase
from ansible.plugins.loader import action_loader, lookup_loader
from ansible.release import __version__ as CORE

DOCUMENTATION = """
name: gate
type: notification
short_description: Hold, journal and replay tasks for playrunner
description:
  - C(playrunner play --journal) loads this plugin. It does nothing in any other run.
"""

Json = dict[str, Any]

# playrunner starts Ansible at a task of this name, so nothing runs unless this plugin loads.
INTERLOCK = "(the playrunner gate did not load)"
TAG = "__playrunner__"
NATURES = {
    **dict.fromkeys(("include_vars", "add_host", "group_by"), "rebuilt"),
    **dict.fromkeys(("assert", "debug", "fail", "set_fact", "set_stats"), "local"),
    **dict.fromkeys(("async_status", "find", "gather_facts", "pause", "ping"), "query"),
    **dict.fromkeys(("setup", "slurp", "stat", "wait_for", "wait_for_connection"), "query"),
    "validate_argument_spec": "local",
}
# Their recorded result stands even when their arguments are random or hold the time.
ANY_ARGUMENTS = {"debug", "set_fact", "set_stats"}
LOOKUPS = {"lines", "password", "pipe", "url"}
LOOKUPS |= {"random_choice", "random_pet", "random_string", "random_words"}
# Each job of a workflow has its own.
JOB_VARIABLES = ("awx_", "tower_", "playrunner_", "inventory_file", "inventory_dir")
DECODERS: dict[str, Callable[[Any], Any]] = {
    "pairs": dict,
    "bytes": bytes.fromhex,
    "date": datetime.date.fromisoformat,
    "datetime": datetime.datetime.fromisoformat,
}


def encode(value: Any) -> Any:
    """A value as JSON can hold it. What JSON would change is tagged for `decode`."""
    if value is None or isinstance(value, (str, int, float)):
        return value
    if isinstance(value, Mapping):
        if TAG not in value and all(isinstance(key, str) for key in value):
            return {key: encode(item) for key, item in value.items()}
        return {TAG: "pairs", "value": [[encode(k), encode(v)] for k, v in value.items()]}
    if isinstance(value, (list, tuple)):
        return [encode(item) for item in value]
    if isinstance(value, (set, frozenset)):
        return sorted((encode(item) for item in value), key=repr)
    if isinstance(value, bytes):
        return {TAG: "bytes", "value": value.hex()}
    if isinstance(value, datetime.date):
        kind = "datetime" if isinstance(value, datetime.datetime) else "date"
        return {TAG: kind, "value": value.isoformat()}
    try:
        return str(value.event.msg if hasattr(value, "event") else value)
    except errors.AnsibleError:  # A vaulted value that this run has no password for.
        return None


def decode(text: str) -> Any:
    return json.loads(text, object_hook=lambda o: DECODERS[o[TAG]](o["value"]) if TAG in o else o)


def variables_in(task: Any, arguments: str, variables: Mapping[str, Any]) -> list[tuple[str, str]]:
    """The name and text of each variable that the task names, directly or through another, and
    that is in its arguments. Nothing is templated, since that would run lookups again."""
    found: list[tuple[str, str]] = []
    seen: set[str] = set()
    pending: list[tuple[str, Any]] = [("", getattr(task, "_ds", None))]
    while pending:
        name, value = pending.pop()
        if isinstance(value, dict):
            pending.extend((name and f"{name}.{key}", item) for key, item in dict.items(value))
        elif isinstance(value, list):
            pending.extend((name, item) for item in list.__iter__(value))
        elif value is not None:
            with contextlib.suppress(errors.AnsibleError):  # A vault that we have no key to.
                text = str(value)
                if name and json.dumps(text)[1:-1] in arguments:
                    found.append((name, text))
                for word in set(re.findall(r"\w+", text) if "{" in text else ()) - seen:
                    seen.add(word)
                    if word not in ("hostvars", "vars", "groups", "ansible_facts"):
                        pending.append((word, variables.get(word)))
    return found


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(encode(value), sort_keys=True).encode()).hexdigest()


def untrusted(value: Any) -> Any:
    """Before 2.19, text is a template unless it is marked."""
    if tuple(map(int, CORE.split(".")[:2])) >= (2, 19):
        return value
    from ansible.utils.unsafe_proxy import wrap_var

    return wrap_var(value)


def printable(value: object) -> str:
    return str(value).encode(errors="replace").decode()


def lasting(variables: Mapping[str, Any]) -> Json:
    return {k: v for k, v in variables.items() if not str(k).startswith(JOB_VARIABLES)}


def short_name(action: str) -> str:
    return action.removeprefix("ansible.builtin.").removeprefix("ansible.legacy.")


def names(task: Any) -> Iterator[str]:
    """What a gate may match: the task's name, and those of the blocks and includes around it."""
    yield printable(task.get_name())
    while task is not None:
        if task.name:
            yield printable(task.name)
        task = task._parent


def failure_text(result: Mapping[str, Any]) -> str:
    parts = (result.get("msg"), result.get("module_stderr"), "timedout" in result and "timed out")
    return printable(" ".join(str(encode(part))[:2000] for part in parts if part))


def describe_exception(error: BaseException) -> Json:
    if type(error).__name__ == "TaskTimeoutError":
        return {"raised": "timeout", "result": {"failed": True, "msg": "timed out"}}
    if isinstance(error, errors.AnsibleConnectionFailure):
        return {"raised": "unreachable", "result": {"unreachable": True, "msg": str(error)}}
    if not isinstance(error, errors.AnsibleAction):
        return {"raised": "error", "result": {"failed": True, "msg": str(error)}}
    name, result = type(error).__name__, {"msg": str(error), **error.result}
    if name == "AnsibleActionFail":
        return {"raised": "failure", "result": {**result, "failed": True}}
    if name == "AnsibleActionSkip":
        return {"raised": "skip", "result": {**result, "skipped": True}}
    return {"result": result}


def raise_again(raised: str, result: Json) -> None:
    """An exception skips `until` and `failed_when`, so a result cannot stand in for one."""
    message = result.get("msg", "")
    if raised == "timeout" and callable(on_alarm := signal.getsignal(signal.SIGALRM)):
        on_alarm(signal.SIGALRM, inspect.currentframe())
    if raised == "unreachable":
        raise errors.AnsibleConnectionFailure(message)
    if raised == "failure":
        raise errors.AnsibleActionFail(message, result=result)
    if raised == "skip":
        raise errors.AnsibleActionSkip(message, result=result)
    raise errors.AnsibleError(message)


class Controller:
    """One process's connection to playrunner."""

    def __init__(self, path: str) -> None:
        self.path, self.parent = path, os.getpid()
        self.streams: dict[int, Any] = {}

    def request(self, kind: str, **fields: Any) -> Json:
        # Waiting for a person must not use up the task's `timeout`.
        remaining, _ = signal.setitimer(signal.ITIMER_REAL, 0)
        try:
            if os.getpid() not in self.streams:
                connection = socket.socket(socket.AF_UNIX)
                connection.connect(self.path)
                self.streams[os.getpid()] = connection.makefile("rwb")
            stream = self.streams[os.getpid()]
            stream.write(json.dumps({"request": kind, **fields}).encode() + b"\n")
            stream.flush()
            reply: Json = json.loads(stream.readline())
        except (OSError, ValueError):
            self.leave()
        signal.setitimer(signal.ITIMER_REAL, remaining)
        return reply

    def leave(self, *_: object) -> None:
        if os.getpid() == self.parent:
            sys.exit(1)
        os._exit(1)


class Worker:
    """The steps of one task on one host. Made just before Ansible forks the process for them."""

    def __init__(self, controller: Controller, run: Json, task: Any, simulation: bool) -> None:
        self.controller, self.run, self.simulation = controller, run, simulation
        self.names, self.no_log = list(names(task)), bool(task.no_log)
        self.name, self.run_once = self.names[0], bool(task.run_once)
        self.verifies = bool(task.failed_when or task.until) or task.action.endswith(
            ("assert", "fail")
        )
        register = task.register
        self.registers = [register] if isinstance(register, str) else list(register or ())
        self.calls, self.nested, self.replaying = 0, False, False
        self.described: dict[int, tuple[Any, Json]] = {}

    def ask(self, step: Json) -> Json | None:
        """The recorded outcome, or None for a step that is to run."""
        self.calls += 1
        # A name that was filled in here may hold the hidden item.
        name = self.name if self.no_log else self.names[0]
        call = {"run": self.run, "number": self.calls, "name": name, "run_once": self.run_once}
        call |= {"no_log": self.no_log, "verifies": self.verifies, "registers": self.registers}
        call |= {"action": step["action"], "nature": step["nature"]}
        reply = self.controller.request("ask", call=call, input=step["input"], names=self.names)
        self.replaying = reply.get("more", False)
        return None if reply["reply"] == "run" else decode(reply["outcome"])

    def perform(self, work: Callable[[], Any], outcome: Json) -> Any:
        # A simulation performs only what has no effect, so a lookup inside it must still ask.
        self.nested = not self.simulation
        try:
            result = work()
        except (KeyboardInterrupt, SystemExit):
            raise
        except BaseException as error:
            self.report(describe_exception(error))
            raise
        finally:
            self.nested = False
        self.report({**outcome, "result": result})
        return result

    def report(self, outcome: Json) -> None:
        result = outcome["result"] if isinstance(outcome["result"], Mapping) else {}
        flags = [
            flag for flag in ("unreachable", "failed", "skipped", "changed") if result.get(flag)
        ]
        if "failed" not in result and result.get("rc") not in (None, 0, "0"):
            flags.insert(0, "failed")
        if result:
            # Objects that only this process understands; Ansible makes the first again from `msg`.
            kept = {k: v for k, v in result.items() if k not in ("exception", "deprecations")}
            outcome = {**outcome, "result": kept}
        self.controller.request(
            "done",
            status=(flags or ["ok"])[0],
            failure=failure_text(result) if flags else "",
            outcome=json.dumps(encode(outcome)),
        )

    def describe(self, task: Any, variables: Mapping[str, Any]) -> Json:
        """Made once, because actions change their arguments and a retry would seem different."""
        if id(task) not in self.described:
            action = short_name(task.action)
            how = [task.args, task.delegate_to, task.check_mode, task.become, task.become_user]
            arguments = json.dumps(encode(task.args))
            step = {
                "action": action,
                "nature": "effect" if task.async_val else NATURES.get(action, "effect"),
                "input": {
                    "digest": "" if action in ANY_ARGUMENTS else digest(how),
                    "arguments": arguments,
                    "variables": variables_in(task, arguments, variables),
                },
            }
            self.described[id(task)] = (task, step)
            self.no_log = self.no_log or bool(task.no_log)
            if action != "async_status":
                self.names = list(dict.fromkeys([*names(task), *self.names]))
        return self.described[id(task)][1]

    def action(self, handler: Any, run: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        work = functools.partial(run, *args, **kwargs)
        if self.nested:
            return work()
        self.no_log = self.no_log or bool(handler._play_context.no_log)
        step = self.describe(handler._task, kwargs.get("task_vars") or {})
        outcome = self.ask(step)
        if outcome is None:
            return self.perform(work, {"variables": self.watch_variables(handler, step)})
        result = untrusted(outcome["result"])
        if "raised" in outcome:
            raise_again(outcome["raised"], result)
        if self.set_again(handler._task, step, result):
            self.nested = not self.simulation
            try:
                return work()
            finally:
                self.nested = False
        for variables, layer in outcome.get("variables", ()):
            handler.register_host_variables(variables, action_plugins.VariableLayer(layer))
        return result

    @staticmethod
    def set_again(task: Any, step: Json, result: Json) -> bool:
        """Whether the action must run to rebuild what it keeps in Ansible's memory."""
        if result.get("failed") or result.get("skipped"):
            return False
        if step["action"] == "set_fact" and "ansible_facts" in result:
            options = {k: v for k, v in task.args.items() if k == "cacheable"}
            recorded = {**result["ansible_facts"], **options}
            if digest(recorded) != digest(task.args):
                task.args = recorded
            return True
        return bool(step["nature"] == "rebuilt")

    @staticmethod
    def watch_variables(handler: Any, step: Json) -> list[Any]:
        """Newer actions can set variables beside their result."""
        calls: list[Any] = []
        register = getattr(handler, "register_host_variables", None)
        if register and step["nature"] != "rebuilt":

            def watched(variables: Json, layer: Any = None) -> None:
                layer = layer or action_plugins.VariableLayer.REGISTER_VARS
                calls.append([variables, int(layer)])
                register(variables, layer)

            handler.register_host_variables = watched
        return calls

    def lookup(self, name: str, run: Callable[..., Any], terms: Any, **kwargs: Any) -> Any:
        work = functools.partial(run, terms, **kwargs)
        if self.nested:
            return work()
        arguments = encode(
            {"terms": terms, **{k: v for k, v in kwargs.items() if k != "variables"}}
        )
        given = {"digest": digest(arguments), "arguments": json.dumps(arguments)}
        outcome = self.ask({"action": name, "nature": "lookup", "input": given})
        if outcome is None:
            return self.perform(work, {})
        if "raised" in outcome:
            raise errors.AnsibleLookupError(outcome["result"]["msg"])
        return untrusted(outcome["result"])


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "notification"
    CALLBACK_NAME = "playrunner.core.gate"
    CALLBACK_NEEDS_ENABLED = False

    def __init__(self) -> None:
        super().__init__()
        # Removed, so that a playbook started by one of our tasks is not taken for ours.
        path = os.environ.pop("PLAYRUNNER_GATE_SOCKET", None)
        self.disabled = path is None
        if path is None:
            return
        self.controller = Controller(path)
        self.worker: Worker | None = None
        self.batch = 0
        self.occurrences: collections.Counter[tuple[str, str]] = collections.Counter()
        self.running: dict[tuple[str, str], Json] = {}
        callers = (frame.frame.f_locals.get("self") for frame in inspect.stack(0))
        self.queue = next(c for c in callers if isinstance(c, TaskQueueManager))
        self.wrap_loaders()
        signal.signal(signal.SIGUSR2, self.stop)
        sys.unraisablehook = functools.partial(self.stop_again, sys.unraisablehook)
        welcome = self.controller.request("hello", core=CORE)
        self.root, self.simulation = welcome["root"], welcome["simulation"]
        self.release_interlock()

    def wrap_loaders(self) -> None:
        get_action, get_lookup = action_loader.get, lookup_loader.get

        def action(name: str, *args: Any, **kwargs: Any) -> Any:
            handler = get_action(name, *args, **kwargs)
            if handler is not None and not kwargs.get("class_only") and (worker := self.forked()):
                handler.run = functools.partial(worker.action, handler, handler.run)
            return handler

        def lookup(name: str, *args: Any, **kwargs: Any) -> Any:
            plugin, short = get_lookup(name, *args, **kwargs), str(name).rpartition(".")[2]
            wanted = plugin is not None and short in LOOKUPS and not kwargs.get("class_only")
            if wanted and (worker := self.forked()):
                plugin.run = functools.partial(worker.lookup, short, plugin.run)
            return plugin

        def sleep(seconds: float) -> None:
            """Retries and polls that are replayed need not wait."""
            if not (self.worker and self.worker.replaying):
                time.sleep(seconds)

        action_loader.get, lookup_loader.get = action, lookup
        task_executor.time = types.SimpleNamespace(**{**vars(time), "sleep": sleep})

    def forked(self) -> Worker | None:
        if os.getpid() == self.controller.parent:
            return None
        if self.worker is None:
            self.controller.leave()
        return self.worker

    @staticmethod
    def release_interlock() -> None:
        parser = argparse.ArgumentParser(add_help=False)
        parser.add_argument("--start-at-task", action="append", default=[])
        asked = [name for name in parser.parse_known_args()[0].start_at_task if name != INTERLOCK]
        context.CLIARGS._store["start_at_task"] = asked[-1] if asked else None

    def stop(self, *_: object) -> None:
        atexit.unregister(self.farewell)
        atexit.register(self.farewell)
        self.controller.leave()

    def stop_again(self, usual: Callable[[Any], Any], ignored: Any) -> None:
        """Python ignores an exit that lands in a finalizer, or in the hooks around a fork."""
        if ignored.exc_type is SystemExit and os.getpid() == self.controller.parent:
            target = (threading.main_thread().ident, signal.SIGUSR2)
            threading.Timer(0.05, signal.pthread_kill, target).start()
        else:
            usual(ignored)

    def farewell(self) -> None:
        """A run that stops early still gets its recap, which carries a job's artifacts."""
        with contextlib.suppress(SystemExit):
            artifacts = Controller(self.controller.path).request("farewell")["artifacts"]
            if self.occurrences or artifacts:
                self.queue._stats.custom = {"_run": artifacts} if artifacts else {}
                self.queue.send_callback("v2_playbook_on_stats", self.queue._stats)

    def relative(self, path: str) -> str:
        return printable(os.path.relpath(os.path.realpath(path), self.root))

    def send_inputs(self, variables: Any) -> None:
        inventory = variables._inventory
        hosts = {name: lasting(host.vars) for name, host in inventory.hosts.items()}
        groups = {
            name: [sorted(host.name for host in group.get_hosts()), group.vars]
            for name, group in inventory.groups.items()
        }
        sources = [source for source in inventory._sources if os.path.exists(source)]
        folders = [s if os.path.isdir(s) else os.path.dirname(s) for s in sources]
        beside = [os.path.join(f, name) for f in folders for name in ("group_vars", "host_vars")]
        inputs = {
            "inventory": digest([hosts, groups]),
            "variables": {str(k): digest(v) for k, v in lasting(variables.extra_vars).items()},
        }
        self.controller.request("inputs", inputs=inputs, files=[*map(self.relative, beside)])

    def v2_playbook_on_play_start(self, play: Any) -> None:
        try:
            variables = play.get_variable_manager()
            if not self.batch:
                self.send_inputs(variables)
            self.batch += 1
            self.occurrences.clear()
            hosts = sorted(host.name for host in variables._inventory.get_hosts(play.hosts))
            batch = {"number": self.batch, "name": printable(play.get_name()), "hosts": hosts}
            # With a fact cache, `gathering = smart` would leave out a step that the journal has.
            for host in self.controller.request("batch", batch=batch)["hosts"]:
                variables.set_host_facts(host, {"_ansible_facts_gathered": False})
        except Exception as error:
            self.controller.request("broken", cause=printable(repr(error)))

    def v2_runner_on_start(self, host: Any, task: Any) -> None:
        self.worker = None
        file, _, line = (task.get_path() or "").rpartition(":")
        file = self.relative(file) if os.path.exists(file) else ""
        path = f"{file}:{line}"
        self.occurrences[host.name, path] += 1
        place = {"batch": self.batch, "path": path, "occurrence": self.occurrences[host.name, path]}
        run = self.running[host.name, task._uuid] = {"host": host.name, "task": place}
        if self.controller.request("begin", run=run, file=file, names=[*names(task)])["replayed"]:
            self.announce_replay(host.name)
        self.worker = Worker(self.controller, run, task, self.simulation)

    def announce_replay(self, host: str) -> None:
        """People read the text. Programs read the event, if the job-event callback is loaded."""
        event = getattr(self._display, "playrunner_event", None)
        fields = {"playrunner": {"replayed": host}}
        with event("verbose", fields) if event else contextlib.nullcontext():
            self._display.display(f"replayed: [{host}]", color="cyan")

    def end(self, result: Any, status: str) -> None:
        public = hasattr(type(result), "result")
        host, task = (result.host, result.task) if public else (result._host, result._task)
        if run := self.running.pop((host.name, task._uuid), None):
            fields = result.result if public else result._result
            failure = failure_text(fields) if status in ("failed", "unreachable") else ""
            name = printable(task.get_name())
            self.controller.request("end", run=run, name=name, status=status, failure=failure)

    def v2_runner_on_ok(self, result: Any) -> None:
        self.end(result, "changed" if result.is_changed() else "ok")

    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        self.end(result, "failed")

    def v2_runner_on_skipped(self, result: Any) -> None:
        self.end(result, "skipped")

    def v2_runner_on_unreachable(self, result: Any) -> None:
        self.end(result, "unreachable")
