# SPDX-License-Identifier: Apache-2.0
"""Frames the text of another stdout callback as job events, for a runner that reads the output."""

from __future__ import annotations

DOCUMENTATION = """
name: job_events
type: stdout
short_description: Job events for playrunner
description:
  - Prints each event as a marker that terminals do not show, followed by its usual text.
  - The text is that of the callback named by ORIGINAL_STDOUT_CALLBACK, or Ansible's own.
  - playrunner carries this plugin and enables it, so it needs no setting up.
"""

import base64
import json
import os
import sys
import threading
import uuid
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, MutableMapping, Sequence, Set
from contextlib import contextmanager
from datetime import date, datetime, timezone
from typing import Any

from ansible import constants
from ansible.plugins.callback import CallbackBase
from ansible.plugins.loader import callback_loader

Fields = dict[str, Any]
Hook = Callable[..., Any]

CENSORED = (
    "the output has been hidden due to the fact that 'no_log: true' was specified for this result"
)
FAILURES = ("runner_on_failed", "runner_on_async_failed")
OUTCOMES = ("runner_on_ok", "runner_on_failed", "runner_on_skipped", "runner_on_unreachable")
PROGRESS = ("runner_item_on_ok", "runner_item_on_failed", "runner_item_on_skipped", "runner_retry")
ASYNC = ("runner_on_async_poll", "runner_on_async_ok", "runner_on_async_failed")
MESSAGES = ("verbose", "debug", "warning", "deprecated", "system_warning", "error")
COUNTERS = ("changed", "dark", "failures", "ignored", "ok", "processed", "rescued", "skipped")
# ansible-core 2.19 keeps these in a result that it has censored, and prints them.
UNCENSORED = ("exception", "warnings", "deprecations")
PROMPT = ("varname", "private", "prompt", "encrypt", "confirm", "salt_size", "salt", "default")


def now() -> datetime:
    return datetime.now(timezone.utc)


def encodable(value: Any) -> Any:
    """What stands in JSON for a value of another type."""
    if ciphertext := getattr(value, "_ciphertext", None):
        return {"__ansible_vault": ciphertext}
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, Mapping):
        return dict(value)
    return list(value) if isinstance(value, (Sequence, Set)) else str(value)


def marker(text: str) -> str:
    payload = base64.b64encode(text.encode()).decode()
    return f"\x1b[K{payload}\x1b[{len(payload)}D\x1b[K"


class Stream:
    """Writes events, each holding whatever is printed while it is open."""

    def __init__(self) -> None:
        self.playbook: Fields = {}
        self.play: Fields = {}
        self.task: Fields = {}
        self._pid = os.getpid()
        self._lock = threading.RLock()
        self._open = False
        self._opening = ""
        self._message = threading.local()
        self._encode = json.JSONEncoder(default=encodable, skipkeys=True).encode
        self._closing = marker("{}")
        self._largest_result = int(os.environ.get("MAX_EVENT_RES") or 700_000)
        self._omit = os.environ.get("RUNNER_OMIT_EVENTS", "").lower() == "true"
        self._only_failed = os.environ.get("RUNNER_ONLY_FAILED_EVENTS", "").lower() == "true"
        self._ids = {
            name.lower(): int(os.environ[name])
            for name in ("JOB_ID", "AD_HOC_COMMAND_ID", "PROJECT_UPDATE_ID")
            if os.environ.get(name, "").isdecimal()
        }

    @contextmanager
    def event(
        self, name: str, fields: Fields, verbosity: int | None = None, *, late: bool = False
    ) -> Iterator[None]:
        """A `late` event begins at its first text on stdout, so warnings come before it."""
        # Ansible prints its workers' messages from a second thread.
        with self._lock:
            if self._open:
                yield
                return
            self._opening = marker(self._serialise(name, fields, verbosity))
            if not late:
                self._begin()
            self._open = True
            try:
                yield
            finally:
                self._open = False
                self._begin()
                self._write(self._closing)

    def _begin(self) -> None:
        if self._opening:
            self._write(self._opening)
            self._opening = ""

    def capture(self, display: Any) -> None:
        """Makes an event of each message that Ansible displays between callbacks."""
        for kind in MESSAGES:
            setattr(display, kind, self._naming(kind, getattr(display, kind)))
        show = display.display

        def framed(*args: Any, **options: Any) -> Any:
            # A forked worker's copy of the lock may be held for ever.
            if options.get("log_only") or os.getpid() != self._pid:
                return show(*args, **options)
            kind, verbosity = getattr(self._message, "current", None) or (None, None)
            with self.event(kind or "verbose", {kind: True} if kind else {}, verbosity):
                if not options.get("stderr"):
                    self._begin()
                return show(*args, **options)

        display.display = framed
        # Lets our other plugins give a message fields of its own.
        display.playrunner_event = self.event

    def _naming(self, kind: str, method: Hook) -> Hook:
        def named(*args: Any, **options: Any) -> Any:
            # Ansible looks for this name, so as not to blame a deprecation on this frame.
            _skip_stackwalk = True  # noqa: F841
            outer = getattr(self._message, "current", None)
            verbosity = options.get("caplevel", 2) + 1 if kind == "verbose" else None
            self._message.current = outer or (kind, verbosity)
            try:
                return method(*args, **options)
            finally:
                self._message.current = outer

        return named

    def _serialise(self, name: str, fields: Fields, verbosity: int | None) -> str:
        data = {**self.playbook, **self.play, **self.task, **fields}
        own = data.get("uuid") or data.setdefault("uuid", str(uuid.uuid4()))
        created = now().isoformat(timespec="microseconds")
        event = {"event": name, "uuid": own, "created": created, "pid": self._pid, **self._ids}
        for key in ("task_uuid", "play_uuid", "playbook_uuid"):
            if data.get(key, own) != own:
                event["parent_uuid"] = data[key]
                break
        if verbosity:
            event["verbosity"] = verbosity
        omitted = self._omit or (self._only_failed and name not in FAILURES)
        event["event_data"] = {} if omitted else data
        text = self._encode(event)
        if len(text) > self._largest_result and len(str(data.get("res"))) > self._largest_result:
            data["res"] = {}
            text = self._encode(event)
        return text

    @staticmethod
    def _write(text: str) -> None:
        sys.stdout.write(text)
        sys.stdout.flush()


def task_context(task: Any) -> Fields:
    arguments = ""
    if constants.DISPLAY_ARGS_TO_STDOUT:
        arguments = CENSORED if task.no_log else ", ".join(f"{k}={v}" for k, v in task.args.items())
    context = {
        "task": task.name or task.action,
        "task_uuid": str(task._uuid),
        "task_action": task.action,
        "resolved_action": task.resolved_action,
        "task_args": arguments,
        "task_path": task.get_path(),
    }
    if role := task._role:
        context["role"] = role._role_name
        if role.get_name() != role._role_name:
            context["resolved_role"] = role.get_name()
    return context


def censor(result: Any) -> Any:
    if not isinstance(result, Mapping):
        return result
    if result.get("_ansible_no_log"):
        return {"censored": CENSORED}
    if isinstance(result.get("results"), list):
        return {**result, "results": [censor(item) for item in result["results"]]}
    return result


def finish_censoring(result: Any) -> None:
    """Takes the messages out of a `no_log` result. Each callback has a copy of its own."""
    if isinstance(result, MutableMapping) and "censored" in result:
        for name in UNCENSORED:
            result.pop(name, None)
        items = result.get("results")
        for item in items if isinstance(items, list) else ():
            finish_censoring(item)


def has_rescue(task: Any) -> bool:
    """Whether a failure of this task leads to a `rescue` section."""
    while parent := getattr(task, "_parent", None):
        if getattr(parent, "rescue", None) and any(t._uuid == task._uuid for t in parent.block):
            return True
        task = parent
    return False


def added_fields(event: str, result: Any) -> Fields:
    """What a compact rendering needs, and the standard fields leave out."""

    def keyword(name: str) -> bool:
        value = result._task_fields.get(name, getattr(result._task, name))
        return value is True

    ignored = keyword("ignore_errors")
    return {
        "changed": bool(result._result.get("changed")),
        "check_mode": keyword("check_mode"),
        "ignore_errors": ignored,
        "ignore_unreachable": keyword("ignore_unreachable"),
        "rescued": event.endswith("_failed") and not ignored and has_rescue(result._task),
    }


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "stdout"
    CALLBACK_NAME = "awx_display"

    def __init__(self) -> None:
        self._ad_hoc = "AD_HOC_COMMAND_ID" in os.environ
        # As under ansible-runner. Compact output takes them from the result instead.
        self._warns_apart = not os.environ.pop("PLAYRUNNER_COMPACT", "")
        self._text = self._load_text_callback()
        super().__init__()
        self.wants_implicit_tasks = getattr(self._text, "wants_implicit_tasks", False)
        self._stream = Stream()
        self._stream.capture(self._display)
        self._starts: Counter[str] = Counter()
        self._started: dict[str, datetime] = {}
        for name in dir(self._text):
            if name.startswith("v2_") and name not in vars(CallbackModule):
                setattr(self, name, getattr(self._text, name))
        for event in (*OUTCOMES, *PROGRESS, *ASYNC):
            setattr(self, f"v2_{event}", self._result_hook(event))

    def _load_text_callback(self) -> Any:
        # A task that runs Ansible itself should get text, not markers.
        os.environ.pop("ANSIBLE_STDOUT_CALLBACK", None)
        chosen = os.environ.get("ORIGINAL_STDOUT_CALLBACK", "")
        if chosen.rpartition(".")[2] not in ("", self.CALLBACK_NAME, "job_events"):
            os.environ["ANSIBLE_STDOUT_CALLBACK"] = chosen
            if callback := callback_loader.get(chosen):
                return callback
        return callback_loader.get("minimal" if self._ad_hoc else "default")

    def set_options(self, *args: Any, **options: Any) -> None:
        self._text.set_options(*args, **options)

    def _init_callback_methods(self) -> None:
        """From ansible-core 2.19 on, only the hooks listed here are called."""
        self._text._init_callback_methods()
        names = (name for name in dir(self) if name.startswith("v2_"))
        ours = {name for name in names if getattr(self, name) != getattr(self._text, name, None)}
        self._implemented_callback_methods = self._text._implemented_callback_methods | ours

    @property
    def _current_task_result(self) -> Any:
        return self._text._current_task_result

    @_current_task_result.setter
    def _current_task_result(self, result: Any) -> None:
        self._text._current_task_result = result

    def _unique(self, identifier: object) -> str:
        """Each batch of a `serial` play starts the same play and tasks again."""
        name = str(identifier)
        self._starts[name] += 1
        return name if self._starts[name] == 1 else f"{name}_{self._starts[name]}"

    def _result_hook(self, event: str) -> Hook:
        show = getattr(self._text, f"v2_{event}")

        def hook(result: Any, **options: Any) -> None:
            host, task, res = result._host.get_name(), result._task, result._result
            finish_censoring(res)
            # The source of the result's `exception` and `warnings`, which a callback may print.
            finish_censoring(getattr(result, "_return_data", None))
            if task.action.rpartition(".")[2] in ("setup", "gather_facts"):
                res.get("ansible_facts", {}).pop("ansible_env", None)
            fields = {**task_context(task), "host": host}
            if event != "runner_on_skipped":
                fields["res"] = censor(res)
            if event in OUTCOMES:
                start, end = self._started.get(host), now()
                duration = start and (end - start).total_seconds()
                fields.update(remote_addr=result._host.address, start=start, end=end)
                fields["duration"] = duration
                if event != "runner_on_unreachable":
                    fields["event_loop"] = task.loop_with
            if event == "runner_on_failed":
                fields["ignore_errors"] = options.get("ignore_errors")
            if event in ASYNC:
                fields["jid"] = res.get("ansible_job_id")
            fields["playrunner"] = added_fields(event, result)
            warns = self._warns_apart and bool(res.get("warnings") or res.get("deprecations"))
            with self._stream.event(event, fields, late=warns):
                show(result, **options)

        return hook

    def v2_playbook_on_start(self, playbook: Any) -> None:
        own = str(uuid.uuid4())
        self._stream.playbook = {"playbook": playbook._file_name, "playbook_uuid": own}
        self._stream.play, self._stream.task = {}, {}
        with self._stream.event("playbook_on_start", {"uuid": own}):
            self._text.v2_playbook_on_start(playbook)

    def v2_playbook_on_vars_prompt(self, *args: Any) -> None:
        fields = dict(zip((*PROMPT, "unsafe"), args))
        with self._stream.event("playbook_on_vars_prompt", fields):
            self._text.v2_playbook_on_vars_prompt(*args)

    def v2_playbook_on_play_start(self, play: Any) -> None:
        if self._ad_hoc:
            return
        pattern = ",".join(map(str, play.hosts)) if isinstance(play.hosts, list) else play.hosts
        name, own = play.get_name().strip() or pattern, self._unique(play._uuid)
        self._stream.play = {"play": name, "play_uuid": own, "play_pattern": pattern}
        self._stream.task = {}
        fields = {"name": name, "pattern": pattern, "uuid": own}
        with self._stream.event("playbook_on_play_start", fields):
            self._text.v2_playbook_on_play_start(play)

    def _task_start(self, task: Any, conditional: bool, handler: bool = False) -> Any:
        self._stream.task = task_context(task)
        fields = {"name": task.get_name(), "is_conditional": conditional}
        # The stock runner's events repeat a handler's id each time that it runs.
        fields["uuid"] = str(task._uuid) if handler else self._unique(task._uuid)
        return self._stream.event("playbook_on_task_start", fields)

    def v2_playbook_on_task_start(self, task: Any, is_conditional: bool) -> None:
        if self._ad_hoc:
            return
        with self._task_start(task, is_conditional):
            self._text.v2_playbook_on_task_start(task, is_conditional)

    def v2_playbook_on_handler_task_start(self, task: Any) -> None:
        with self._task_start(task, True, handler=True):
            self._text.v2_playbook_on_handler_task_start(task)

    def v2_runner_on_start(self, host: Any, task: Any) -> None:
        self._started[host.get_name()] = now()
        with self._stream.event("runner_on_start", {**task_context(task), "host": host.get_name()}):
            self._text.v2_runner_on_start(host, task)

    def v2_on_file_diff(self, result: Any) -> None:
        fields = {"host": result._host.get_name(), "diff": result._result.get("diff")}
        with self._stream.event("runner_on_file_diff", {**task_context(result._task), **fields}):
            self._text.v2_on_file_diff(result)

    def v2_playbook_on_include(self, included_file: Any) -> None:
        with self._stream.event("playbook_on_include", {"included_file": included_file._filename}):
            self._text.v2_playbook_on_include(included_file)

    def v2_playbook_on_notify(self, handler: Any, host: Any) -> None:
        fields = {"host": host.get_name(), "handler": handler.get_name()}
        with self._stream.event("playbook_on_notify", fields):
            self._text.v2_playbook_on_notify(handler, host)

    def v2_playbook_on_no_hosts_matched(self) -> None:
        with self._stream.event("playbook_on_no_hosts_matched", {}):
            self._text.v2_playbook_on_no_hosts_matched()

    def v2_playbook_on_no_hosts_remaining(self) -> None:
        with self._stream.event("playbook_on_no_hosts_remaining", {}):
            self._text.v2_playbook_on_no_hosts_remaining()

    def v2_playbook_on_stats(self, stats: Any) -> None:
        self._stream.play, self._stream.task = {}, {}
        fields = {name: getattr(stats, name) for name in COUNTERS}
        fields["artifact_data"] = stats.custom.get("_run", {})
        routes, text = getattr(self._display, "playrunner_routes", lambda: (None, ""))()
        if routes:
            fields["playrunner"] = {"accelerate": routes}
        with self._stream.event("playbook_on_stats", fields):
            self._text.v2_playbook_on_stats(stats)
            if routes:
                self._display.display(text)
