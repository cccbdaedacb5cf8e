"""Makes one of everything that users store, with a release's binary.

    PLAYRUNNER_BINARY=… PYTHONPATH=tests python tests/released/freeze.py tests/released/v2

A frozen folder is never edited or made again: it stands for files on users' disks.
"""

import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

from support.eval_cases import write_cases
from support.forge_flaws import source
from support.forge_stand_in import projects
from support.procedure_project import HELD
from support.released import AGENT_FILES, WORK, Setting
from support.repos import Repo

PLAYBOOK = f"""\
- hosts: localhost
  gather_facts: false
  tasks:
    - name: Prepare
      raw: echo prepare >> {WORK}/effects; echo v7
      register: version
    - name: Deploy
      raw: echo deploy {{{{ version.stdout | trim }}}} >> {WORK}/effects
"""
NOT_STORED = ["home/.ansible/tmp", "home/.cache", "shop", "forge", "effects"]


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def shop(setting):
    repo = Repo(setting.path / "shop")
    repo.commit(source(length=30), "Start")
    head = repo.commit(source(length=30, race=12, leak=20), "Count faster")
    setting.save_repository(repo.path / ".git", "shop")
    return head


def review(setting):
    shop(setting)
    setting.review("--repo", WORK / "shop", code=2)


def evaluation(setting):
    defects = [{"file": "app.py", "line": 12}, {"file": "app.py", "line": 28}]
    case = {"name": "count", "repo": "shop", "head": shop(setting), "defects": defects}
    write_cases(setting.path / "cases.jsonl", [case])
    setting("eval", "cases.jsonl", "-o", "run")


def pull_request(setting):
    """One finding stands, one is fixed, and one is dismissed by resolving its thread."""
    # Far from the ids that later comments will be given.
    projects.IDS = iter(range(4_000_000_001, 4_000_001_000))
    project = setting.forge.project("acme/shop", source(length=60))
    pull = project.pull(source(length=60, race=12, leak=30, zero=50))
    setting.review(pull.url, "--post")
    next(comment for comment in pull.inline if comment.place[2] == 30).resolved_by = "maintainer"
    pull.push(source(length=60, race=12, leak=30))
    setting.review(pull.url, "--post")
    setting.save_pull(pull)
    with tarfile.open(setting.path / "clones.tar.gz", "w:gz") as archive:
        archive.add(setting.path / "home/.cache/playrunner", "home/.cache/playrunner")
    shutil.rmtree(setting.path / "home/reviews")


def journals(setting):
    setting.use_ansible()
    write(setting.path / "deploy/site.yml", PLAYBOOK)
    for name in ("held", "finished"):
        gated = ["--journal", WORK / name, "--gate", "Deploy"]
        setting("play", "site.yml", *gated, cwd="deploy", code=HELD)
    setting("procedure", "approve", "finished", "--actor", "operator", "--reason", "change 4711")
    setting("procedure", "resume", "finished")
    (setting.path / "lasting").mkdir()
    write_cases(setting.path / "artifacts.json", [setting.job(1, HELD)])


def agent_install(setting):
    for name, text in AGENT_FILES.items():
        write(setting.path / "home" / name, text)
    setting("agent", "install", "--all")


if __name__ == "__main__":
    for scene in (review, evaluation, pull_request, journals, agent_install):
        with tempfile.TemporaryDirectory() as scratch, Setting(Path(scratch)) as setting:
            scene(setting)
            for path in (setting.path / name for name in NOT_STORED):
                shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
            shutil.copytree(scratch, Path(sys.argv[1]) / scene.__name__)
