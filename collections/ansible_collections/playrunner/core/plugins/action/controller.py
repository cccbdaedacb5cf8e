"""Runs the set-up of the role `controller` on the control node."""

from __future__ import annotations

import json
import os
from typing import Any

from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ..plugin_utils.api import Api, SetupError
from ..plugin_utils.objects import Objects
from ..plugin_utils.settings import Settings, refuse_misspelt
from ..plugin_utils.setup import Setup


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        result: dict[str, Any] = super().run(tmp, task_vars)
        of_task: dict[str, Any] = {}
        self._compute_environment_string(of_task)
        environment = {**os.environ, **{name: str(value) for name, value in of_task.items()}}
        changes: list[str] = []
        result |= {"changes": changes, "webhooks": []}
        try:
            refuse_misspelt(task_vars or {})
            # `str` decrypts a vault value.
            settings = Settings.read(json.loads(json.dumps(self._task.args, default=str)))
            objects = Objects(Api(environment), changes, bool(self._task.check_mode))
            result["webhooks"] = Setup(objects, settings, Display().warning).run()
        except SetupError as error:
            result |= {"failed": True, "msg": str(error)}
        return {**result, "changed": bool(changes)}
