# SPDX-License-Identifier: Apache-2.0
"""Everything that touches Ansible's internals: what is wrapped, and what is read."""

from __future__ import annotations

import atexit
import contextlib
import functools
import gc
import importlib
import os
import shlex
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

from ansible import constants
from ansible.errors import AnsibleConnectionFailure
from ansible.executor import module_common
from ansible.executor.task_executor import TaskExecutor
from ansible.module_utils.common.text.converters import to_text
from ansible.plugins import loader
from ansible.plugins.action import ActionBase
from ansible.plugins.connection import ConnectionBase
from ansible.utils.display import Display

from . import commands, imports, keeper
from .channel import Message, Target, digest
from .host.wire import Declined
from .task import Output, Task

PLUGINS = os.path.dirname(loader.__file__)
# These reach the host only through the methods that are wrapped.
PATIENT_ACTIONS = ("action/copy.py", "action/template.py")
USUAL_PLUGINS = {
    "connection": ("ssh", "local"),
    "shell": ("sh",),
    "become": ("sudo",),
    "action": ("normal", "ansible.legacy.normal", "ansible.legacy.copy"),
}
PLAIN_SUDO_FLAGS = {"-H", "-S", "-n", "-E"}


def builtin(plugin: object) -> str:
    """The file of a plugin that came with Ansible, as `connection/ssh.py`. Else it is empty."""
    path = getattr(sys.modules.get(type(plugin).__module__), "__file__", None) or ""
    return path.removeprefix(PLUGINS + "/") if path.startswith(PLUGINS + "/") else ""


@contextlib.contextmanager
def replaced(owner: object, name: str, method: Callable[..., Any]) -> Iterator[None]:
    setattr(owner, name, method)
    try:
        yield
    finally:
        delattr(owner, name)


class Action:
    """An action plugin in a worker, with its connection."""

    PRELOAD = (
        "ansible.module_utils.basic",
        "ansible.module_utils._internal._ansiballz._loader",
        "ansible.module_utils._internal._json._profiles._module_legacy_c2m",
        "ansible.module_utils._internal._json._profiles._module_legacy_m2c",
    )

    def __init__(self, plugin: Any, task: Task) -> None:
        self.plugin, self.task, self.connection = plugin, task, plugin._connection
        self.is_ssh = builtin(self.connection) == "connection/ssh.py"

    def target(self) -> Target:
        """The kind of connection alone decides whether that is this machine."""
        connection = self.connection
        if not self.is_ssh and builtin(connection) != "connection/local.py":
            raise Declined(f"the {connection._load_name} connection")
        if builtin(connection._shell) != "shell/sh.py":
            raise Declined("another shell")
        if not self.is_ssh:
            directory = os.path.abspath(self.plugin._loader.get_basedir())
            return Target(None, "", directory, 10, digest(directory, dict(os.environ)))
        options = repr((connection._options, connection._play_context.remote_addr))
        if vars(connection).get("playrunner_options") != options:
            connection.playrunner_target = self.ssh_target()
            connection.playrunner_options = options
        return connection.playrunner_target  # type: ignore[no-any-return]

    def ssh_target(self) -> Target:
        connection = self.connection
        host = connection.host = (
            connection.get_option("host") or connection._play_context.remote_addr
        )
        program = connection.get_option("ssh_executable")
        try:
            words = [to_text(word) for word in connection._build_command(program, "ssh", host)]
        except Exception:
            raise Declined("ssh could not be set up") from None
        if words[0] == "sshpass":
            for fd in connection.sshpass_pipe:
                os.close(fd)
            connection.sshpass_pipe = None
            words = words[words.index(program) :]
        if not getattr(connection, "_persistent", False):
            raise Declined("SSH has no ControlPersist")
        for word in words[1:-1]:
            if "requesttty" in word.lower() or word.rstrip("t") == "-" and word != "-":
                raise Declined("ssh is asked for a terminal")
        timeout = float(connection.get_option("timeout") or 10)
        return Target(words, str(host), os.getcwd(), timeout, digest(words))

    def check(self) -> None:
        """Declines a task that is ordinary from its first command to its last."""
        if self.plugin._task.async_val:
            raise Declined("async")
        if builtin(self.plugin) in ("action/raw.py", "action/script.py"):
            raise Declined(self.kind_of_command())
        if constants.DEFAULT_KEEP_REMOTE_FILES:
            raise Declined("remote files are kept")
        if Display().verbosity > 2:
            raise Declined("-vvv shows each command")
        if self.is_ssh and int(self.connection.get_option("reconnection_retries")):
            raise Declined("SSH retries can repeat a module")
        if become := self.connection.become:
            if builtin(become) != "become/sudo.py":
                raise Declined(f"become with {become.name}")
            flags = set((become.get_option("become_flags") or "").split())
            program = os.path.basename(become.get_option("become_exe") or "sudo")
            if program != "sudo" or not flags <= PLAIN_SUDO_FLAGS:
                raise Declined("sudo with other options")

    def kind_of_command(self) -> str:
        if self.task.may_wait:
            return "another interpreter or kind of module"
        return str(self.plugin._task.action).rpartition(".")[2]

    def become_user(self) -> str:
        become = self.connection.become
        return str(self.plugin.get_become_option("become_user") or "root") if become else ""

    def is_patient(self) -> bool:
        return builtin(self.plugin) in PATIENT_ACTIONS

    def is_temporary(self, path: str) -> bool:
        """Only such a directory is the relay's to remove. A plugin can set `tmpdir` to any."""
        folder = (self.connection._shell.tmpdir or "").rstrip("/")
        return os.path.dirname(path) == folder and bool(commands.TEMPORARY.fullmatch(folder))

    def needs_session(self) -> bool:
        """Before 2.19 a local module shares Ansible's terminal."""
        return self.is_ssh or os.getsid(0) == os.getpid()

    def wrapped(self, command: str, sudoable: bool) -> str:
        """The command in the shell and the `become` that Ansible would put around it."""
        seen = []

        def capture(cmd: str, **_: object) -> Output:
            seen.append(cmd)
            return 0, b"", b""

        with (
            self.task.setting(is_ordinary=True),
            replaced(self.connection, "exec_command", capture),
        ):
            self.plugin._low_level_execute_command(command, sudoable=sudoable)
        return str(seen[0])

    def login(self, interpreter: str, program: str) -> list[str]:
        """The controller's command that runs `program` on the host, as the login user."""
        command = self.wrapped(f"{interpreter} -I -S -c {shlex.quote(program)}", sudoable=False)
        if ssh := self.target().ssh:
            return [
                ssh[0],
                "-T",
                "-o",
                "BatchMode=yes",
                "-o",
                "ControlMaster=no",
                *ssh[1:],
                command,
            ]
        return [constants.DEFAULT_EXECUTABLE.split()[0], "-c", command]

    def launch(self, command: str, is_piped: bool) -> Message:
        """How a relay starts a server in the place of this task's module."""
        command, become = self.wrapped(command, sudoable=True), self.connection.become
        success = become.success if become and become.success and become.success in command else ""
        password = success and become.prompt and to_text(become.get_option("become_pass"))
        terminal = bool(self.is_ssh and not is_piped and self.connection.get_option("use_tty"))
        lasting = command.replace(become._id, "") if success else command
        return {
            "key": digest(lasting, password, terminal),
            "command": ["/bin/sh", "-c", command],
            "user": self.become_user() if success else "",
            "success": success,
            "prompt": become.prompt if password else "",
            "password": password,
            "terminal": terminal,
            "term": os.environ.get("TERM", ""),
            "timeout": self.target().timeout + 2,
        }

    @staticmethod
    def result(output: Output) -> Message:
        out, err = (to_text(part, errors="surrogate_then_replace") for part in output[1:])
        lines = {"stdout_lines": out.splitlines(), "stderr_lines": err.splitlines()}
        return {"rc": output[0], "stdout": out, "stderr": err, **lines}

    def lost(self, notice: bytes, is_piped: bool) -> Message:
        """The channel ended while the module may have been running."""
        if self.is_ssh:
            return self.exited_as_ssh_does(b"", notice, is_piped)
        return self.result((137, b"", b""))

    def exited_as_ssh_does(self, stdout: bytes, stderr: bytes, is_piped: bool) -> Message:
        """Exit code 255, which Ansible takes for a failed connection unless the text shows more."""
        if is_piped:
            raise AnsibleConnectionFailure(
                f'Data could not be sent to remote host "{self.connection.host}". '
                f"Make sure this host can be reached over ssh: {to_text(stderr)}"
            )
        with replaced(self.connection, "_bare_run", lambda *_, **__: (255, stdout, stderr)):
            return self.result(self.connection._run([b"ssh"], None))

    def make_directory(self, ordinary: Callable[[], Message]) -> None:
        """Makes the directory that was promised. If that fails, Ansible is left to find out why."""
        shell = self.connection._shell
        promised, shell.tmpdir = shell.tmpdir, None
        if ordinary()["rc"]:
            self.plugin._make_tmp_path()
            raise AnsibleConnectionFailure(f"Failed to create temporary directory {promised}")
        shell.tmpdir = promised

    def permit(self, paths: list[str]) -> None:
        self.plugin._fixup_perms2(paths)


class Hooks:
    """Each method stands in for one of Ansible's, which it is given as `usual`."""

    def __init__(self) -> None:
        self.client = keeper.Client()
        self.task: Task | None = None
        self.owner = (0, 0)

    def current(self) -> Task | None:
        """A plugin's own threads and forks go the ordinary way."""
        is_ours = self.owner == (os.getpid(), threading.get_ident())
        return self.task if is_ours and self.task and not self.task.is_ordinary else None

    def run(self, usual: Any, *args: Any, **kwargs: Any) -> Any:
        if self.task:
            return usual(*args, **kwargs)
        self.task, self.owner = Task(self.client), (os.getpid(), threading.get_ident())
        try:
            return usual(*args, **kwargs)
        finally:
            self.task.finish()
            self.task = None

    def execute_module(self, usual: Any, plugin: Any, *args: Any, **kwargs: Any) -> Any:
        if not (task := self.current()):
            return usual(plugin, *args, **kwargs)
        try:
            with task.setting(may_wait=True):
                return usual(plugin, *args, **kwargs)
        finally:
            task.flush()

    def make_tmp_path(self, usual: Any, *args: Any, **kwargs: Any) -> Any:
        task = self.current()
        with task.setting(is_making_directory=True) if task else contextlib.nullcontext():
            return usual(*args, **kwargs)

    def transfer_file(self, usual: Any, plugin: Any, local_path: Any, remote_path: Any) -> Any:
        ordinary = functools.partial(usual, plugin, local_path, remote_path)
        if not (task := self.current()):
            return ordinary()
        task.put(Action(plugin, task), to_text(local_path), to_text(remote_path), ordinary)
        return remote_path

    def execute_command(self, usual: Any, plugin: Any, cmd: Any, *args: Any, **kwargs: Any) -> Any:
        ordinary = functools.partial(usual, plugin, cmd, *args, **kwargs)
        if not (task := self.current()):
            return ordinary()
        options = dict(zip(("sudoable", "in_data", "executable"), args), **kwargs)
        sudoable, data = options.pop("sudoable", True), options.pop("in_data", None)
        is_plain = isinstance(cmd, str) and len(args) < 4 and not any(options.values())
        action, command = Action(plugin, task), str(cmd) if is_plain else ""
        if sudoable:
            return task.command(action, command, data, ordinary)
        return task.chore(action, "" if data else command, ordinary)

    def connection(self, usual: Any, connection: Any, *args: Any, **kwargs: Any) -> None:
        usual(connection, *args, **kwargs)
        if builtin(connection) == "connection/ssh.py":
            connection.reset = functools.partial(self.reset, connection.reset, connection)

    def reset(self, usual: Any, connection: Any) -> None:
        if task := self.current():
            task.reset()
        try:
            usual()
        finally:
            self.client.ask("reset", host=str(connection.host))


def wrap(owner: type, name: str, hook: Callable[..., Any]) -> None:
    usual = getattr(owner, name)

    @functools.wraps(usual)
    def method(*args: Any, **kwargs: Any) -> Any:
        return hook(usual, *args, **kwargs)

    setattr(owner, name, method)


def load_for_workers() -> None:
    """Each worker would load these for itself. What is loaded before the fork costs it nothing."""
    for kind, names in USUAL_PLUGINS.items():
        for name in names:
            getattr(loader, f"{kind}_loader").get(name, class_only=True)
    for name in Action.PRELOAD:
        with contextlib.suppress(ImportError):
            importlib.import_module(name)
    # A collection in a worker would copy every page that holds an object.
    gc.freeze()


def install() -> keeper.Client:
    """In Ansible's main process, before it forks a worker."""
    hooks = Hooks()
    atexit.register(hooks.client.stop)
    wrap(TaskExecutor, "run", hooks.run)
    wrap(ActionBase, "_execute_module", hooks.execute_module)
    wrap(ActionBase, "_make_tmp_path", hooks.make_tmp_path)
    wrap(ActionBase, "_transfer_file", hooks.transfer_file)
    wrap(ActionBase, "_low_level_execute_command", hooks.execute_command)
    wrap(ConnectionBase, "__init__", hooks.connection)
    module_common.compile = functools.partial(imports.compile_in, constants.DEFAULT_LOCAL_TMP)
    load_for_workers()
    return hooks.client
