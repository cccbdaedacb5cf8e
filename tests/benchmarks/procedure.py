"""The size of agent output, the reach and speed of `inspect`, and the cost of a journal.

PLAYBOOK_CORPUS may name a directory of playbook repositories for `inspect` to read.
"""

import os
import re
from pathlib import Path

from support import tools
from support.procedure_project import COMPOSITE, Project

PLAY = re.compile(r"^(- |  )(hosts|import_playbook) *:", re.MULTILINE)
# A converge run as most are: the greater part is in place already, and one task fails.
TYPICAL = """
    - {name: Create directories, file: {path: "out/{{ item }}", state: directory}, loop: [a, b, c]}
    - {name: Check the kernel, command: uname, changed_when: false, register: kernel}
    - {name: Install the agent on macOS, command: "true", when: kernel.stdout == "Darwin"}
    - {name: Read the configuration, stat: {path: site.yml}}
    - {name: Set permissions, file: {path: out, mode: "0755"}}
    - {name: Choose a port, set_fact: {web_port: 8080}}
    - {name: Require a port, assert: {that: web_port > 1024}}
    - {name: Migrate the database, command: "true", run_once: true}
    - {name: Smoke test, command: ls absent, when: inventory_hostname == "two"}
"""
CHANGES = """
    - {name: Quiet, raw: "true", changed_when: false}
    - {name: Loud, raw: "true"}
    - {name: Items, raw: "true", loop: [a, b]}
    - {name: Ignored, fail: {msg: no luck}, ignore_errors: true}
"""


def run(bench):
    output_size(bench)
    inspect(bench)
    journal(bench)
    long_journal(bench)


def new_project(bench):
    return Project(bench.playrunner(), bench.directory() / "project")


def output_size(bench):
    project = new_project(bench)
    peer = tools.venv("agent-callback")
    project("install", "--plugin-only", program=peer / "ansible-agent-callback")

    def size(*command, **options):
        # One log path for all, so that the line which names it counts the same.
        env = {"ANSIBLE_LOG_PATH": "ansible.log", **options.pop("env", {})}
        done = project(*command, env=env, code=None, **options)
        return [len(done.stdout.encode())]

    stock = {"program": project.bin / "ansible-playbook"}
    project.tasks(CHANGES, hosts="web")
    theirs = size("site.yml", env={"ANSIBLE_STDOUT_CALLBACK": "agent"}, **stock)
    ours = size("play", "site.yml", "--format=agent")
    bench.ratio("Agent output, against ansible-agent-callback", ours, theirs, "bytes")
    project.tasks(TYPICAL, hosts="web")
    size("site.yml", **stock)
    ours, default = size("play", "site.yml", "--format=agent"), size("site.yml", **stock)
    bench.ratio("Agent output, against the default", ours, default, "bytes")


def inspect(bench):
    corpus = Path(os.environ.get("PLAYBOOK_CORPUS", COMPOSITE))
    files = (path for path in sorted(corpus.rglob("*.y*ml")) if path.is_file())
    playbooks = [path for path in files if is_playbook(path.read_text(errors="replace"))]
    env = bench.playrunner().env
    samples = [
        bench.once(
            [bench.binary, "procedure", "inspect", path.name], None, cwd=path.parent, env=env
        )
        for path in playbooks
    ]
    read = sum(sample.stdout.startswith(b"# ") for sample in samples)
    name = f"`inspect` reads, of {len(samples)} playbooks"
    bench.figure(name, [100 * read / len(samples)], "%")
    bench.figure("`inspect`, each", [sample.wall * 1000 for sample in samples], "ms")


def is_playbook(text):
    first = re.search(r"^(?!---|#)\S", text, re.MULTILINE)
    return bool(first and first[0] == "-" and PLAY.search(text))


def journal(bench):
    project, count = new_project(bench), 5 if bench.quick else 30
    project.tasks('- command: "true"\n' * count)
    options = {"cwd": project.path, "env": project.playrunner.env}

    def pair():
        ours = [bench.binary, "play", "site.yml", "--journal", bench.directory()]
        plain = [project.bin / "ansible-playbook", "site.yml"]
        return bench.once(ours, **options).wall, bench.once(plain, **options).wall

    ours, plain = zip(*bench.repeat(pair), strict=True)
    name = f"{count} tasks with a journal, against ansible-playbook"
    bench.ratio(name, ours, plain, "s")


def long_journal(bench):
    def steps(count):
        project = new_project(bench)
        project.tasks('- raw: "true"\n' * count)
        options = {"cwd": project.path, "env": project.playrunner.env}
        command = [bench.binary, "play", "site.yml", "--journal"]
        return bench.repeat(lambda: bench.once([*command, bench.directory()], **options), 3)

    usual = 10 if bench.quick else 100
    bench.growth(f"{usual * 10:,} journalled steps", steps(usual), steps(usual * 10))
