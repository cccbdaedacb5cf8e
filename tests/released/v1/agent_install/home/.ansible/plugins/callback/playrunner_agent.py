# SPDX-License-Identifier: Apache-2.0
"""Sends job events to playrunner, which prints them as `play --format agent` does."""

from __future__ import annotations

DOCUMENTATION = """
name: agent
type: stdout
short_description: Compact output for coding agents
description:
  - C(playrunner agent install) installs this plugin, with the two that it needs.
"""

import atexit
import contextlib
import os
import shutil
import subprocess
import sys
from typing import Any

from ansible.plugins.callback import CallbackBase
from ansible.plugins.loader import callback_loader

PROGRAM = "/srv/bin/playrunner"


class CallbackModule(CallbackBase):
    """Becomes the job-event callback, or Ansible's own where that would not do."""

    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "stdout"
    CALLBACK_NAME = "playrunner.core.agent"

    def __init__(self) -> None:
        super().__init__()
        program = shutil.which(PROGRAM) or shutil.which("playrunner")
        if program is None:
            self._display.warning("playrunner is gone, so this is Ansible's usual output")
        # A runner inherits the setting that selects us, and needs the usual text.
        if program is None or "AWX_ISOLATED_DATA_DIR" in os.environ:
            self._become("default")
            return
        # In its own session, it outlives a Ctrl-C and still names the file of failures.
        renderer = subprocess.Popen(
            [program, "agent", "render"],
            stdin=subprocess.PIPE,
            stdout=sys.stdout,  # Newer cores keep children from inheriting these.
            stderr=sys.stderr,
            start_new_session=True,
        )
        atexit.register(renderer.communicate)

        def send(markers: str) -> None:
            with contextlib.suppress(BrokenPipeError):
                if renderer.stdin:
                    renderer.stdin.write(markers.encode())
                    renderer.stdin.flush()

        os.environ["ORIGINAL_STDOUT_CALLBACK"] = "playrunner_quiet"
        stream = self._become("playrunner_agent_events")._stream
        # Events drop a large result, and the file of failures must have it.
        stream._write, stream._largest_result = send, sys.maxsize
        del os.environ["ORIGINAL_STDOUT_CALLBACK"]
        # A task that runs Ansible itself should get the usual text.
        os.environ["ANSIBLE_STDOUT_CALLBACK"] = "default"

    def _become(self, name: str) -> Any:
        """Turns this instance into the other plugin. Ansible has no way for one to delegate."""
        other = callback_loader.get(name)
        self.__class__, self.__dict__ = type(other), other.__dict__
        return self
