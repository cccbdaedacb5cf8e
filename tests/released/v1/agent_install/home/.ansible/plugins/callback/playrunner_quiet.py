# SPDX-License-Identifier: Apache-2.0
"""Prints nothing, for runs whose output playrunner makes from job events."""

from __future__ import annotations

DOCUMENTATION = """
name: quiet
type: stdout
short_description: No output
description:
  - Stands in for the usual text where playrunner prints compact lines.
"""

from ansible.plugins.callback import CallbackBase


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "stdout"
    CALLBACK_NAME = "playrunner.core.quiet"
