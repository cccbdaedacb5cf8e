"""A real Gitea on loopback. Import the `gitea` fixture into a test module or a conftest.

    org = gitea.organisation()
    repo = org.repository("api", {"app.py": "..."})
    pull = repo.pull({"app.py": "changed"})
    playrunner.review(pull.url, "--post", env=gitea.env)

Repositories are private. `author` opens pull requests, `maintainer` can push too,
`reader` cannot, and `bot` is whom `gitea.env` acts as.
"""

import base64
import contextlib
import itertools
import json
import socket
import subprocess
import urllib.error
import urllib.request

import pytest

from support import tools
from support.binary import clean_environment, wait_until
from support.repos import Repo

PASSWORD = "only-for-this-test-1"
SETTINGS = """
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
RUN_MODE = prod
WORK_PATH = {home}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 60000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[api]
MAX_RESPONSE_ITEMS = 2
DEFAULT_PAGING_NUM = 2
[indexer]
ISSUE_INDEXER_TYPE = db
[queue]
TYPE = channel
[webhook]
ALLOWED_HOST_LIST = loopback
[cron]
ENABLED = false
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
[oauth2]
ENABLED = false
[log]
LEVEL = Warn
"""


class Gitea:
    """Its pages hold two entries, so that every list is paged."""

    def __init__(self, home):
        self.home, self.tokens, self.names = home, {}, itertools.count(1)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{port}"
        (home / "app.ini").write_text(SETTINGS.format(home=home, port=port))
        self.program = [tools.conda("gitea") / "gitea", "--config", home / "app.ini"]

    @contextlib.contextmanager
    def running(self):
        options = {"env": clean_environment(self.home), "cwd": self.home, "text": True}

        def manage(*words):
            return subprocess.check_output([*self.program, *words], **options)

        manage("migrate")
        account = ["--username=owner", "--email=owner@example.invalid", f"--password={PASSWORD}"]
        manage("admin", "user", "create", "--admin", *account)
        with (
            open(self.home / "gitea.log", "w") as log,
            subprocess.Popen([*self.program, "web"], stdout=log, stderr=log, **options) as server,
        ):
            try:
                wait_until(lambda: server.poll() is not None or self.answers(), "Gitea")
                assert server.poll() is None, (self.home / "gitea.log").read_text()
                for user in ("owner", "bot", "author", "maintainer", "reader"):
                    self.add_user(user)
                self.env = {"GITEA_HOST": self.url, "GITEA_TOKEN": self.tokens["bot"]}
                yield self
            finally:
                server.kill()

    def answers(self):
        with contextlib.suppress(OSError), urllib.request.urlopen(f"{self.url}/api/healthz"):
            return True

    def add_user(self, user):
        if user != "owner":
            account = {"username": user, "email": f"{user}@example.invalid", "password": PASSWORD}
            self.api("POST", "/admin/users", {**account, "must_change_password": False})
        least = ["read:user", "read:organization", "write:repository", "write:issue"]
        token = {"name": "tests", "scopes": least if user == "bot" else ["all"]}
        basic = "Basic " + base64.b64encode(f"{user}:{PASSWORD}".encode()).decode()
        self.tokens[user] = self.api("POST", f"/users/{user}/tokens", token, header=basic)["sha1"]

    def api(self, method, path, body=None, user="owner", header=None):
        headers = {
            "Authorization": header or f"token {self.tokens[user]}",
            "Content-Type": "application/json",
        }
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(f"{self.url}/api/v1{path}", data, headers, method=method)
        try:
            with urllib.request.urlopen(request) as response:
                text = response.read().decode()
                return json.loads(text) if "json" in response.headers.get_content_type() else text
        except urllib.error.HTTPError as error:
            raise AssertionError(f"{method} {path}: {error.code} {error.read()}") from None

    def render(self, fields):
        """Markdown as HTML, the way that Gitea shows it."""
        return self.api("POST", "/markdown", fields)

    def paged(self, path):
        found = []
        for page in itertools.count(1):
            if not (entries := self.api("GET", f"{path}?page={page}")):
                return found
            found += entries

    def organisation(self, visibility="private"):
        return Organisation(self, f"org{next(self.names)}", visibility)


class Organisation:
    def __init__(self, gitea, name, visibility="private"):
        self.gitea, self.name, self.url = gitea, name, f"{gitea.url}/{name}"
        self.private = visibility == "private"
        gitea.api("POST", "/orgs", {"username": name, "visibility": visibility})
        units = ("repo.code", "repo.issues", "repo.pulls")
        for access, users in {"write": ("bot", "author", "maintainer"), "read": ["reader"]}.items():
            team = {"name": access, "includes_all_repositories": True, "permission": access}
            team["units_map"] = dict.fromkeys(units, access)
            team = gitea.api("POST", f"/orgs/{name}/teams", team)
            for user in users:
                gitea.api("PUT", f"/teams/{team['id']}/members/{user}")

    def repository(self, name, files):
        self.gitea.api("POST", f"/orgs/{self.name}/repos", {"name": name, "private": self.private})
        return Repository(self.gitea, f"{self.name}/{name}", files)


class Repository:
    def __init__(self, gitea, path, files):
        self.gitea, self.path, self.url = gitea, path, f"{gitea.url}/{path}"
        self.work = Repo(gitea.home / "checkouts" / path)
        self.work.commit(files)
        self.push("main")
        wait_until(lambda: not self.api("GET", "")["empty"], "Gitea to notice the push")

    def api(self, method, path, body=None, **options):
        return self.gitea.api(method, f"/repos/{self.path}{path}", body, **options)

    def push(self, *branches):
        header = f"http.extraHeader=Authorization: token {self.gitea.tokens['author']}"
        self.work.git("-c", header, "push", "-qf", f"{self.url}.git", *branches)

    def pull(self, files, title="A change"):
        branch = f"change-{next(self.gitea.names)}"
        self.work.git("checkout", "-qb", branch, "main")
        self.work.commit(files)
        self.push(branch)
        fields = {"head": branch, "base": "main", "title": title}
        return Pull(self, self.api("POST", "/pulls", fields, user="author")["number"], branch)


class Pull:
    def __init__(self, repository, number, branch):
        self.repository, self.number, self.branch = repository, number, branch
        self.url, self.api = f"{repository.url}/pulls/{number}", repository.api

    @property
    def head(self):
        return self.repository.work.git("rev-parse", self.branch)

    def push(self, files):
        self.repository.work.git("checkout", "-q", self.branch)
        head = self.repository.work.commit(files)
        self.repository.push(self.branch)
        ref = f"/git/refs/pull/{self.number}/head"
        wait_until(lambda: self.api("GET", ref)[0]["object"]["sha"] == head, "the new head")

    def say(self, user, body):
        return self.api("POST", f"/issues/{self.number}/comments", {"body": body}, user=user)

    def reply(self, user, body, first):
        """A comment on the line of the inline comment `first`."""
        comment = {"path": first["path"], "new_position": first["position"], "body": body}
        review = {"event": "COMMENT", "comments": [comment]}
        self.api("POST", f"/pulls/{self.number}/reviews", review, user=user)

    def comments(self):
        return self.api("GET", f"/issues/{self.number}/comments")

    def inline(self):
        path = f"/pulls/{self.number}/reviews"
        reviews = self.repository.gitea.paged(f"/repos/{self.repository.path}{path}")
        found = [c for each in reviews for c in self.api("GET", f"{path}/{each['id']}/comments")]
        # Gitea lists a review's files in an order that changes from one request to the next.
        return sorted(found, key=lambda comment: comment["id"])

    def statuses(self):
        return self.repository.gitea.paged(f"/repos/{self.repository.path}/statuses/{self.head}")


@pytest.fixture(scope="session")
def gitea(tmp_path_factory):
    with Gitea(tmp_path_factory.mktemp("gitea")).running() as server:
        yield server
