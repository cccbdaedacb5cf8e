# SPDX-License-Identifier: Apache-2.0
"""Turns the warm route on for a run that asks for it, and says at the end how tasks went."""

from __future__ import annotations

import difflib
import importlib
import os
import sys
from typing import Any

from ansible.module_utils.parsing.convert_bool import boolean
from ansible.plugins.callback import CallbackBase
from ansible.release import __version__ as CORE

DOCUMENTATION = """
name: playrunner_accelerate
type: notification
short_description: Run modules in a warm Python
"""

VARIABLE = "playrunner_accelerate"
TESTED = [f"2.{minor}" for minor in range(14, 23)]
# Ansible takes every other folder on its search path for more callbacks.
LIBRARY = os.path.join(os.path.dirname(__file__), ".playrunner")


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "notification"
    CALLBACK_NAME = "playrunner_accelerate"
    CALLBACK_NEEDS_ENABLED = False

    def __init__(self) -> None:
        super().__init__()
        # Removed, so that tasks see the same environment either way.
        self.setting = os.environ.pop(VARIABLE.upper(), "")
        self.keeper: Any = None

    def v2_playbook_on_play_start(self, play: Any) -> None:
        if self.keeper:
            return
        self.disabled = True
        variables = play.get_variable_manager().extra_vars
        others = [str(name) for name in variables if name != VARIABLE]
        for name in difflib.get_close_matches(VARIABLE, others, cutoff=0.9):
            self._display.warning(f"{name} has no effect. Did you mean {VARIABLE}?")
        if not self.is_wanted(variables.get(VARIABLE)):
            return
        if ".".join(CORE.split(".")[:2]) not in TESTED:
            self._display.warning(
                f"accelerate is off: it was tested with ansible-core {TESTED[0]} to {TESTED[-1]}, "
                f"and this is {CORE}"
            )
            return
        sys.path.insert(0, LIBRARY)
        try:
            self.keeper = importlib.import_module("playrunner_warm.internals").install()
        finally:
            sys.path.remove(LIBRARY)
        self.disabled = False
        # The job-event callback takes this, so that the recap stays a job's last event.
        self._display.playrunner_routes = self.routes

    def is_wanted(self, variable: Any) -> bool:
        name, value = VARIABLE, variable
        # An unanswered survey question is blank.
        if variable in (None, ""):
            name, value = VARIABLE.upper(), self.setting or False
        try:
            return bool(boolean(value))
        except TypeError:
            self._display.warning(f"accelerate is off: {name} must be true or false, not {value!r}")
            return False

    def routes(self) -> tuple[dict[str, Any], str]:
        """How many tasks took each route, as data and as text."""
        ordinary = self.keeper.tally()
        warm = ordinary.pop("", 0)
        text = f"accelerate: {warm} warm, {sum(ordinary.values())} ordinary"
        if ordinary:
            text += " ({})".format("; ".join(f"{n}: {why}" for why, n in ordinary.items()))
        return {"warm": warm, "ordinary": ordinary}, text

    def v2_playbook_on_stats(self, stats: Any) -> None:
        if self.keeper and not hasattr(self._display, "playrunner_event"):
            self._display.display(self.routes()[1])
