# SPDX-License-Identifier: Apache-2.0
"""What a new process would read again, so that a warm one can tell when it is out of date."""

import os
import pwd
import subprocess
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

ACCOUNTS = "passwd group shadow nsswitch.conf login.defs sudoers sudo.conf pam.d"
LOGINS = "environment default/locale locale.conf security/limits.conf security/pam_env.conf"
LIBRARIES = "ld.so.cache ld.so.preload localtime selinux/config crypto-policies/state/current"
PACKAGES = [
    "/var/lib/dpkg/status",
    "/var/lib/rpm/Packages",
    "/var/lib/rpm/rpmdb.sqlite",
    "/usr/lib/sysimage/rpm/rpmdb.sqlite",
    "/usr/lib/sysimage/rpm/Packages.db",
    "/lib/apk/db/installed",
    "/var/lib/pacman/local",
    "/usr/lib/locale",
    "/usr/lib/locale/locale-archive",
]
FILES = ["/etc/" + name for name in " ".join([ACCOUNTS, LOGINS, LIBRARIES]).split()] + PACKAGES
FOLDERS = ["/etc/sudoers.d", "/etc/security/limits.d"]
DESCRIBE = "unset SSH_TTY TERM; export -p; umask; ulimit -a; pwd"


def stamps(paths: "Iterable[str]") -> "list[object]":
    found: "list[object]" = []
    for path in paths:
        try:
            status = os.stat(path)
            found.append((status.st_dev, status.st_ino, status.st_size, status.st_ctime_ns))
        except OSError:
            found.append(None)
    return found


def with_entries(folders: "Iterable[str]") -> "list[str]":
    paths = []
    for folder in folders:
        paths.append(folder)
        if os.access(folder, os.R_OK):
            paths += [os.path.join(folder, name) for name in sorted(os.listdir(folder))]
    return paths


def of_system() -> object:
    return stamps(FILES + with_entries(FOLDERS))


def of_python() -> object:
    """Only root can see into some of the folders, so each server looks at them too."""
    site = getattr(sys.modules.get("site"), "USER_SITE", None) or ""
    return stamps([sys.executable, site, *sys.path, *with_entries(FOLDERS)])


def of_user(name: str) -> object:
    """Accounts may come from a directory service, which no file shows."""
    try:
        entry = pwd.getpwnam(name)
        return entry, os.getgrouplist(name, entry.pw_gid)
    except (KeyError, OSError):
        return None


def of_directory(path: str) -> object:
    """Which directory has this name. Its times change with every file that is made in it."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino


def of_login(terminal: "int | None" = None) -> bytes:
    """What the login shell makes of a bare environment. Its files can read any others, so only
    running it shows that."""
    names = ("HOME", "USER", "LOGNAME", "SHELL", "SSH_CLIENT", "SSH_CONNECTION")
    environment = {name: os.environ[name] for name in names if name in os.environ}
    environment["PATH"] = "/usr/local/bin:/usr/bin:/bin"
    if terminal is not None:
        environment.update(SSH_TTY=os.ttyname(terminal), TERM="xterm")
    shell = environment.get("SHELL", "/bin/sh")
    is_posix = os.path.basename(shell) in ("sh", "bash", "dash")
    return subprocess.run(
        [shell, "-c", DESCRIBE if is_posix else f"exec /bin/sh -c '{DESCRIBE}'"],
        env=environment,
        stdin=subprocess.DEVNULL if terminal is None else terminal,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ).stdout
