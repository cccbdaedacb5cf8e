# SPDX-License-Identifier: Apache-2.0
"""Stops a run whose variables ask for a gate that is not loaded.

Only Ansible knows every variable: one may come from an inventory script, a vault or an include.
What is written down is checked before the first task, and the rest as each task gets its variables.
"""

from __future__ import annotations

import contextlib
import json
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ansible.errors import AnsibleError
from ansible.plugins.callback import CallbackBase
from ansible.vars.manager import VariableManager

DOCUMENTATION = """
name: guard
type: notification
short_description: Refuse a gate that would not hold
description:
  - playrunner loads this plugin into every run. It prints nothing unless it stops the run.
"""

GATE = "playrunner_gate"
REQUESTS = (GATE, "playrunner_journal_dir", "playrunner_decision")
NAMES = (*REQUESTS, "playrunner_reason", "playrunner_pending")
ADVICE = (
    "Give it as an extra variable, to a job that playrunner runs as plain `ansible-playbook` "
    "(in a container, playrunner's image), or use `playrunner play --gate`"
)


def fold(name: str) -> str:
    return name.lower().replace("_", "").replace("-", "")


def is_near(one: str, other: str) -> bool:
    """Whether at most one letter is added, dropped, changed, or swapped with the next."""
    if abs(len(one) - len(other)) > 1:
        return False
    same = len(os.path.commonprefix([one, other]))
    a, b = one[same:], other[same:]
    return a[1:] in (b, b[1:]) or a == b[1:] or a == b[1::-1] + b[2:]


def meant(name: object) -> str | None:
    """The variable of the gate that `name` is, or misspells. `request.rs` has the same rule."""
    folded = fold(str(name))
    return next((ours for ours in NAMES if is_near(folded, fold(ours))), None)


def globs(value: Any) -> set[str]:
    parts = value if isinstance(value, (list, tuple)) else str(value).splitlines()
    return {str(part).strip() for part in parts} - {""}


def tasks_of(items: Iterable[Any]) -> Iterator[Any]:
    """Blocks and their tasks, and the imports that brought them."""
    for item in items:
        yield item
        if hasattr(item, "block"):
            yield item._parent
            yield from tasks_of([*item.block, *item.rescue, *item.always])


class Declarations:
    """The variables that a playbook and its inventory spell out. No template is evaluated."""

    def __init__(self, playbook: Any) -> None:
        self.loader, self.plays = playbook.get_loader(), playbook.get_plays()
        self.folders = {playbook._basedir}
        self.folders |= {play._included_path for play in self.plays if play._included_path}
        self.skimmed: set[str] = set()

    def __iter__(self) -> Iterator[Any]:
        if self.plays:
            yield from self.of_inventory(self.plays[0].get_variable_manager()._inventory)
        for play in self.plays:
            yield from self.of_play(play)

    def of_inventory(self, inventory: Any) -> Iterator[Any]:
        hosts = inventory.get_hosts("all") if inventory.hosts else []
        groups = {group for host in hosts for group in host.get_groups()}
        yield from (each.vars for each in (*hosts, *groups))
        sources = {s if os.path.isdir(s) else os.path.dirname(s) for s in inventory._sources}
        for kind, members in (("group_vars", groups), ("host_vars", hosts)):
            names = {member.name for member in members}
            for folder in (os.path.join(base, kind) for base in sources | self.folders):
                for entry in os.listdir(folder) if os.path.isdir(folder) else ():
                    stem, ending = os.path.splitext(entry)
                    if entry in names or (stem in names and ending in (".yml", ".yaml", ".json")):
                        yield from self.of_path(os.path.join(folder, entry))

    def of_play(self, play: Any) -> Iterator[Any]:
        yield play.vars
        blocks = [*play.pre_tasks, *play.tasks, *play.post_tasks, *play.handlers]
        files = [(None, name) for name in play.get_vars_files()]
        for listed in play.get_roles():
            for role in (listed, *listed.get_all_dependencies()):
                yield from (role.vars, role._default_vars, role._role_vars, role._role_params)
                blocks += role._task_blocks
        for task in filter(None, tasks_of(blocks)):
            yield task.vars
            action = str(getattr(task, "action", "")).rpartition(".")[2]
            if action == "set_fact":
                yield task.args
            elif action == "include_vars" and "name" not in task.args:
                files += [
                    (task._role, task.args.get(key)) for key in ("file", "dir", "_raw_params")
                ]
        for role, name in files:
            for base in [role._role_path] if role else self.folders:
                if name and isinstance(name, str):
                    yield from self.of_path(os.path.join(base, "vars", name))
                    yield from self.of_path(os.path.join(base, name))

    def of_path(self, path: str) -> Iterator[Any]:
        below = (os.path.join(top, name) for top, _, names in os.walk(path) for name in names)
        for file in [path] if os.path.isfile(path) else below:
            if file in self.skimmed or os.path.basename(file).startswith(".") or file[-1] == "~":
                continue
            self.skimmed.add(file)
            # Ansible reports a bad file itself, if the run comes to it. Few files need parsing.
            with contextlib.suppress(OSError, AnsibleError), open(file, "rb") as stream:
                if b"playrun" in stream.read().lower():
                    yield self.loader.load_from_file(file)


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "notification"
    CALLBACK_NAME = "playrunner.core.guard"
    CALLBACK_NEEDS_ENABLED = False

    def __init__(self) -> None:
        super().__init__()
        # Both are removed, so that a playbook started by one of our tasks does not inherit them.
        self.loaded: list[str] | None = json.loads(
            os.environ.pop("PLAYRUNNER_LOADED_GATES", "null")
        )
        search_path = os.environ.pop("PLAYRUNNER_OWN_CALLBACK_PLUGINS", None)
        if search_path:
            os.environ["ANSIBLE_CALLBACK_PLUGINS"] = search_path
        elif search_path is not None:
            del os.environ["ANSIBLE_CALLBACK_PLUGINS"]
        self.pid = os.getpid()
        self.unrelated: set[object] = set()
        self.manager: Any = None
        self.check({name: value for name, value in os.environ.items() if meant(name) == GATE}, True)
        if os.environ.get("PLAYRUNNER_GATED_WORKFLOW"):
            self.refuse("this template is gated, so it needs playrunner's execution environment")
        get_vars = VariableManager.get_vars

        def checked(manager: Any, *args: Any, **kwargs: Any) -> Any:
            variables = get_vars(manager, *args, **kwargs)
            if os.getpid() == self.pid:
                self.manager = manager
                self.check(variables)
            return variables

        VariableManager.get_vars = checked

    def check(self, variables: Any, is_environment: bool = False) -> None:
        if not isinstance(variables, Mapping):
            return
        for name in variables.keys() - self.unrelated:
            ours, value = meant(name), variables[name]
            if ours is None:
                self.unrelated.add(name)
            elif value is None or not globs(value):
                continue  # An unanswered survey question.
            elif name != ours and not is_environment:
                self.refuse(f"unknown variable `{name}`. Did you mean `{ours}`?")
            elif ours == GATE and not globs(value) <= globs(self.loaded or []):
                self.refuse(f"`{name}` asks for a gate that this run has not loaded. {ADVICE}")
            elif ours in REQUESTS and self.loaded is None:
                self.refuse(f"`{name}` is set, but this run has no gate or journal. {ADVICE}")

    def refuse(self, cause: str) -> None:
        self._display.error(cause, wrap_text=False)
        # Ansible would log an exception and run the task anyway.
        sys.exit(1)

    def v2_playbook_on_start(self, playbook: Any) -> None:
        if hasattr(playbook, "get_plays"):
            for variables in Declarations(playbook):
                self.check(variables)

    def v2_playbook_on_stats(self, stats: Any) -> None:
        """No later task got the variables that the last one set."""
        if self.manager:
            for cache in (self.manager._vars_cache, self.manager._nonpersistent_fact_cache):
                for variables in cache.values():
                    self.check(variables)
