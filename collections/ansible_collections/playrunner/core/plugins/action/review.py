"""Resolves the review's variables, which only Ansible can do, and hands them to the binary."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
from typing import IO, Any

from ansible.errors import AnsibleActionFail
from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

PROTOCOL = "1"
SHARD = "review_shard"
# Strangers and models write these, so they are never templates.
LITERAL = ("awx_webhook_payload", "plaibook_ci_job_")
NO_BINARY = (
    "The playrunner binary is not on the control node's PATH. Run this job in an execution "
    "environment made by playrunner's ee/build, or install playrunner beside Ansible."
)


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        result: dict[str, Any] = super().run(tmp, task_vars)
        task_vars = task_vars or {}
        environment = self._environment()
        with subprocess.Popen(
            ["playrunner", "module", "--protocol", PROTOCOL],
            executable=find_binary(environment.get("PATH")),
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        ) as binary:
            assert binary.stdin and binary.stdout
            send(binary.stdin, [name for name in task_vars if not is_result(task_vars[name])])
            for line in binary.stdout:
                if not line.startswith("{"):
                    raise AnsibleActionFail(f"playrunner: {line.strip()}")
                message = json.loads(line)
                if "wanted" in message:
                    send(binary.stdin, self._request(message["wanted"], task_vars))
                elif "result" in message:
                    # Ansible never templates what a task returns, so model text stays text.
                    return {**result, **message["result"]}
                elif not self._task.no_log:
                    Display().display(message["say"])
        raise AnsibleActionFail(f"playrunner ended with code {binary.returncode} and no result")

    def _environment(self) -> dict[str, str]:
        of_task: dict[str, Any] = {}
        self._compute_environment_string(of_task)
        return {**os.environ, **{name: str(value) for name, value in of_task.items()}}

    def _request(self, names: list[str], task_vars: dict[str, Any]) -> dict[str, Any]:
        variables = {
            name: task_vars[name]
            if name.startswith(LITERAL)
            else self._templar.template(task_vars[name])
            for name in names
        }
        hostvars = task_vars["hostvars"]
        # A value that differs from the inventory's was set by the play, which outranks it.
        on_localhost = task_vars["inventory_hostname"] == "localhost"
        if on_localhost and variables.get(SHARD) == hostvars["localhost"].get(SHARD):
            hosts = [*task_vars["groups"]["all"], "localhost"]
            variables[SHARD] = shards([hostvars[host].get(SHARD) for host in hosts]) or None
        check = bool(self._task.check_mode)
        return {"variables": variables, "arguments": self._task.args, "check": check}


def is_result(value: object) -> bool:
    """What a task registered, perhaps as `review_result`, is no misspelt setting."""
    return isinstance(value, dict) and "changed" in value


def shards(values: list[Any]) -> list[str]:
    lists = [value if isinstance(value, list) else [value] for value in values if value]
    return list(dict.fromkeys(str(shard) for given in lists for shard in given))


def find_binary(path: str | None) -> str:
    """By its own name, or behind one of its aliases."""
    if found := shutil.which("playrunner", path=path):
        return found
    for alias in ("ansible-playbook", "ansible-runner"):
        target = os.path.realpath(shutil.which(alias, path=path) or alias)
        if os.path.basename(target) == "playrunner":
            return target
    raise AnsibleActionFail(NO_BINARY)


def send(pipe: IO[str], message: object) -> None:
    # `str` decrypts a vault value.
    pipe.write(json.dumps(message, default=str) + "\n")
    pipe.flush()
