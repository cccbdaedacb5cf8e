"""What a stand-in forge stores: bare repositories, pull requests and comments."""

import itertools
import re
import subprocess
from dataclasses import dataclass, field
from datetime import UTC, datetime

from support.binary import clean_environment

IDS = itertools.count(5_000_000_001)


def now():
    return datetime.now(UTC).isoformat().replace("+00:00", "Z")


@dataclass
class Comment:
    user: str
    body: str
    # For a comment on a line: the path, and the first and last line.
    place: tuple | None = None
    resolved_by: str | None = None
    id: int = field(default_factory=lambda: next(IDS))
    created: str = field(default_factory=now)
    updated: str | None = None
    edited: str | None = None
    # For a reply: the id of its thread's first comment.
    parent: int | None = None

    def edit(self, body):
        self.body = body
        self.updated = self.edited = now()


class Project:
    def __init__(self, forge, path, git_dir):
        self.forge, self.path, self.git_dir = forge, path, git_dir
        self.id, self.url = next(IDS), f"{forge.url}/{path}"
        self.pulls, self.issues, self.statuses = {}, {}, []
        self.private, self.archived, self.confidential = True, False, set()

    def git(self, *args, input=None):
        command = ["git", "--git-dir", self.git_dir, *args]
        environment = clean_environment(self.git_dir)
        return subprocess.check_output(command, input=input, env=environment).decode()

    def commit(self, ref, parent, files):
        """Points `ref` at a new commit. A file of None is deleted."""
        script = f"commit {ref}\nmark :1\ncommitter Test <test@example.invalid> {next(IDS)} +0000\n"
        script += "data 6\nChange\n" + (f"from {parent}^0\n" if parent else "")
        for name, text in files.items():
            inline = f"M 644 inline {name}\ndata {len((text or '').encode())}\n{text}\n"
            script += f"D {name}\n" if text is None else inline
        script += "\nget-mark :1\n"
        return self.git("fast-import", "--quiet", "--force", input=script.encode()).strip()

    def pull(self, files, **fields):
        pull = Pull(self, len(self.pulls) + 1, **fields)
        self.pulls[pull.number] = pull
        pull.push(files, force=True)
        return pull

    def twin(self, pull, base):
        """Another pull request with the same head, against a new branch at the commit `base`."""
        twin = Pull(self, len(self.pulls) + 1, head=pull.head, base_sha=base)
        twin.base = f"base-{twin.number}"
        self.git("update-ref", f"refs/heads/{twin.base}", base)
        self.git("update-ref", twin.ref, pull.head)
        self.pulls[twin.number] = twin
        return twin


@dataclass
class Pull:
    project: Project
    number: int
    title: str = "A change"
    body: str | None = None
    author: str = "author"
    base: str = "main"
    head: str = ""
    state: str = "open"
    draft: bool = False
    labels: tuple = ()
    updated: str = field(default_factory=now)
    # The base branch's tip when the pull request was opened, and the latest merge base.
    base_sha: str = ""
    all_comments: list = field(default_factory=list)
    # What people wrote on submitting a review.
    reviews: tuple = ()
    # GitLab's merged-results pipelines, the latest first: each as its id and its commit.
    merged_results: tuple = ()

    @property
    def url(self):
        return f"{self.project.url}/{self.project.forge.pull_section}/{self.number}"

    @property
    def ref(self):
        return self.project.forge.head_ref.format(self.number)

    @property
    def comments(self):
        return [comment for comment in self.all_comments if not comment.place]

    @property
    def inline(self):
        return [comment for comment in self.all_comments if comment.place]

    @property
    def statuses(self):
        """The states that playrunner gave the head, oldest first."""
        ours = [s for s in self.project.statuses if s["name"] == "playrunner"]
        return [status["state"] for status in ours if status["sha"] == self.head]

    def push(self, files, force=False):
        if force:
            self.base_sha = self.project.git("rev-parse", self.base).strip()
        self.head = self.project.commit(self.ref, self.base_sha if force else self.head, files)

    def say(self, user, body, place=None):
        self.all_comments.append(Comment(user, body, place))
        return self.all_comments[-1]

    def reply(self, user, body, first):
        self.all_comments.append(Comment(user, body, first.place, parent=first.id))
        return self.all_comments[-1]

    def merge_result(self):
        """Starts a pipeline on a merge of the head into the base, and returns its id."""
        parents = ["-p", self.base, "-p", self.head]
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        id, tree = next(IDS), f"{self.head}^{{tree}}"
        commit = self.project.git(*identity, "commit-tree", *parents, "-m", str(id), tree).strip()
        self.merged_results = ((id, commit), *self.merged_results)
        return id

    def check(self, name, state, **fields):
        """Records the result of some CI job."""
        self.project.statuses.append({"sha": self.head, "name": name, "state": state, **fields})

    def diff(self):
        """By new path: the old path, and each hunk as {new line: old line, or None if added}."""
        patch = self.project.git("diff", "-U3", "-M", f"{self.base}...{self.head}")
        files = {}
        for section in re.split(r"^diff --git ", patch, flags=re.M)[1:]:
            old_path, new_path = re.match(r"a/(\S+) b/(\S+)", section).groups()
            parts = re.split(r"^@@ -(\d+)\S* \+(\d+)\S* @@.*\n", section, flags=re.M)[1:]
            files[new_path] = (old_path, [])
            for old, new, text in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
                olds, news, hunk = itertools.count(int(old)), itertools.count(int(new)), {}
                for line in text.splitlines():
                    before = next(olds) if line[:1] in " -" else None
                    if line[:1] in " +":
                        hunk[next(news)] = before
                files[new_path][1].append(hunk)
        return files
