# SPDX-License-Identifier: Apache-2.0
"""The warm route: Ansible's own payloads, run by forks of a Python that is already up.

    Ansible's worker ── ssh ──► relay ── sudo ──► server ── fork ──► module
           ▲ lends the channel
        keeper

`internals` is the only file that knows Ansible's insides. `task` holds what one task has asked
for, `keeper` holds the channels between tasks, and `host/` is sent to each host.

One rule keeps it exact: a request either succeeds, or is declined before it has any effect.
What is declined goes the ordinary way, so every error is Ansible's own.
"""
