"""A throwaway Ansible project whose tasks leave a trace, and the cores to run it on."""

import json
import re
import shutil
import textwrap

from support import tools

HELD = 75
COMPOSITE = tools.ROOT / "tests/procedure/composite"
INVENTORY = (COMPOSITE / "inventory.ini").read_text()


def core(name):
    """The bin directory of an ansible-core. `oldest` and `newest` are those the gate supports."""
    if name == "unsupported":
        return tools.venv("ansible-oldest")
    if name == "oldest":
        return tools.venv("ansible-gate-oldest")
    return tools.newest_ansible()


class Project:
    """Call it to run playrunner in its directory."""

    def __init__(self, playrunner, path, bin=None):
        self.playrunner, self.path, self.journal = playrunner, path, path.parent / "journal"
        self.bin = bin or tools.ansible()
        playrunner.env["PATH"] = f"{self.bin}:{playrunner.env['PATH']}"
        playrunner.env |= {"ANSIBLE_PIPELINING": "1", "ANSIBLE_INVENTORY": "inventory.ini"}
        # Ansible takes the other `~` from the account, not from HOME.
        playrunner.env["ANSIBLE_ASYNC_DIR"] = playrunner.env["ANSIBLE_REMOTE_TMP"] = playrunner.home
        self.write("inventory.ini", INVENTORY)

    def write(self, name, text):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"))
        return path

    def tasks(self, text, hosts="one", **keywords):
        """Writes site.yml, as one play. `note: WORDS` is a task that adds a line to `effects`."""
        body = re.sub(r"note: (.*)", r"raw: echo \1 >> effects", textwrap.dedent(text).strip("\n"))
        head = "".join(f"  {name}: {json.dumps(value)}\n" for name, value in keywords.items())
        play = f"- hosts: {hosts}\n  gather_facts: false\n{head}  tasks:\n"
        return self.write("site.yml", play + textwrap.indent(body, "    ") + "\n")

    def composite(self):
        shutil.copytree(COMPOSITE, self.path, dirs_exist_ok=True)

    def __call__(self, *args, **options):
        return self.playrunner(*args, cwd=self.path, **options)

    def start(self, *args, **options):
        return self.playrunner.start(*args, cwd=self.path, **options)

    def play(self, *args, **options):
        return self("play", "site.yml", "--journal", self.journal, *args, **options)

    def procedure(self, command, *args, **options):
        return self("procedure", command, self.journal, *args, **options)

    def entries(self, kind):
        lines = self.procedure("log", "--format", "json").stdout.splitlines()
        return [entry for entry in map(json.loads, lines) if entry["entry"] == kind]

    @property
    def effects(self):
        path = self.path / "effects"
        return path.read_text().splitlines() if path.exists() else []


def recap(output):
    return " ".join(output.split("PLAY RECAP")[1].replace("*", "").split())


def files_holding(text, *folders):
    files = (path for folder in folders for path in folder.rglob("*") if path.is_file())
    return [path for path in files if text.encode() in path.read_bytes()]
