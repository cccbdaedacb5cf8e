"""GitHub Enterprise Server."""

import base64
import json
import time

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding

from support.forge_stand_in.projects import IDS, Pull
from support.forge_stand_in.server import USERS, Forge, Refusal, Reply, found, route

REPO = r"/repos/([^/]+/[^/]+)"
PULL = REPO + r"/pulls/(\d+)"
APP_ID, INSTALLATION = "314", 27


def account(login):
    kind = "Bot" if login.endswith("[bot]") else "User"
    return {"login": login, "id": USERS.index(login) + 1 if login in USERS else 9, "type": kind}


def checked_body(fields):
    if not 0 < len(fields.get("body", "")) <= 65_536:
        raise Refusal(422, "Validation Failed: body is empty or too long (maximum is 65536)")
    return fields["body"]


class GitHub(Forge):
    api_path, head_ref, pull_section, page_size = "/api/v3", "refs/pull/{}/head", "pull", 30
    # The public key of the one App, once a test has made it.
    app_key = None
    # How many more GraphQL requests meet its own rate limit, which comes with status 200.
    graphql_limited = 0

    @property
    def env(self):
        return {"GITHUB_SERVER_URL": self.url, "GITHUB_TOKEN": self.token}

    def git_user(self, _token):
        return "x-access-token"

    def rate_limit(self):
        headers = {"x-ratelimit-remaining": 0, "x-ratelimit-reset": self.reset}
        return Refusal(403, "API rate limit exceeded", headers)

    def authenticate(self, request):
        if "user-agent" not in request.headers:
            raise Refusal(403, "Please make sure your request has a User-Agent header")
        token = request.headers.get("authorization", "").partition(" ")[2]
        if not request.path.endswith(("/app", "/access_tokens", "/installation")):
            return self.user_of(token)
        signed, _, signature = token.rpartition(".")
        try:
            signature = base64.urlsafe_b64decode(signature + "==")
            self.app_key.verify(signature, signed.encode(), padding.PKCS1v15(), hashes.SHA256())
        except InvalidSignature:
            raise Refusal(401, "A JSON web token could not be decoded") from None
        claims = json.loads(base64.urlsafe_b64decode(signed.split(".")[1] + "=="))
        if claims["iss"] != APP_ID or not claims["iat"] <= time.time() < claims["exp"]:
            raise Refusal(401, "Bad claims")
        if claims["exp"] > time.time() + 600:
            raise Refusal(401, "'Expiration time' claim ('exp') is too far in the future")
        return "app"

    def repository(self, project):
        return {
            "id": project.id,
            "name": project.path.split("/")[1],
            "full_name": project.path,
            "default_branch": "main",
            "archived": project.archived,
            "private": project.private,
        }

    def pull(self, pull):
        repository = self.repository(pull.project)
        return {
            "number": pull.number,
            "title": pull.title,
            "body": pull.body,
            "state": pull.state,
            "draft": pull.draft,
            "html_url": pull.url,
            "updated_at": pull.updated,
            "user": account(pull.author),
            "labels": [{"name": name} for name in pull.labels],
            # As for a fork that has been deleted.
            "head": {"sha": pull.head, "ref": f"change-{pull.number}", "repo": None},
            "base": {"sha": pull.base_sha, "ref": pull.base, "repo": repository},
        }

    def comment(self, pull, comment):
        return {
            "id": comment.id,
            "node_id": f"C{comment.id}",
            **({"in_reply_to_id": comment.parent} if comment.parent else {}),
            "body": comment.body,
            "user": account(comment.user),
            "html_url": f"{pull.url}#comment-{comment.id}",
            "created_at": comment.created,
            "updated_at": comment.updated or comment.created,
            **dict(zip(("path", "start_line", "line"), comment.place or (), strict=False)),
        }

    @route("GET", "/app")
    def app(self, _request):
        return {"slug": "reviewer"}

    @route("GET", r"/orgs/([^/]+)/installation")
    def installation(self, _request, owner):
        return found(self.owned_by(owner) and {"id": INSTALLATION})

    @route("POST", f"/app/installations/{INSTALLATION}/access_tokens")
    def issue_token(self, _request):
        token = f"ghs_{next(IDS)}_{'long.and-dotted_' * 20}"
        self.tokens[token] = "reviewer[bot]"
        return Reply({"token": token}, 201)

    @route("GET", "/installation/repositories")
    def installed(self, request):
        entries = [self.repository(project) for project in self.projects.values()]
        return self.page(request, entries, lambda page: {"repositories": page})

    @route("GET", "/user")
    def user(self, request):
        if not request.user or request.user.endswith("[bot]"):
            raise Refusal(403 if request.user else 401, "Resource not accessible by integration")
        return account(request.user)

    def owned_by(self, owner):
        return [p for p in self.projects.values() if p.path.startswith(f"{owner}/")]

    @route("GET", r"/orgs/([^/]+)/repos")
    def repositories(self, request, owner):
        owned = found(owner not in USERS and self.owned_by(owner))
        visible = [p for p in owned if request.user or not p.private]
        return self.page(request, [self.repository(project) for project in visible])

    @route("GET", r"/users/([^/]+)/repos")
    def public_repositories(self, request, owner):
        public = [p for p in found(self.owned_by(owner)) if not p.private]
        return self.page(request, [self.repository(project) for project in public])

    @route("GET", "/user/repos")
    def own_repositories(self, request):
        self.user(request)
        private = request.query.get("visibility") == "private"
        listed = [p for p in self.projects.values() if p.private or not private]
        return self.page(request, [self.repository(project) for project in listed])

    @route("GET", REPO)
    def one_repository(self, request, path):
        return self.repository(self.find(request, path))

    @route("GET", REPO + r"/collaborators/([^/]+)/permission")
    def permission(self, request, path, login):
        self.find(request, path)
        if path.startswith("strangers/"):
            raise Refusal(403, "Must have push access to view collaborator permission.")
        return {"permission": "read" if login == "reader" else found(login in USERS and "write")}

    @route("GET", REPO + "/pulls")
    def pulls(self, request, path):
        state = request.query.get("state", "open")
        pulls = [p for p in self.find(request, path).pulls.values() if state in (p.state, "all")]
        return self.page(request, [self.pull(pull) for pull in reversed(pulls)])

    @route("POST", REPO + "/pulls")
    def open_pull(self, request, path):
        project, fields = self.find(request, path), request.json
        head = project.git("rev-parse", fields.pop("head")).strip()
        pull = Pull(project, len(project.pulls) + 1, head=head, author=request.user, **fields)
        project.pulls[pull.number] = pull
        return Reply(self.pull(pull), 201)

    @route("GET", PULL)
    def one_pull(self, request, path, number):
        if "diff" in request.headers.get("accept", ""):
            raise Refusal(406, "Sorry, the diff exceeded the maximum number of files (300)")
        return self.pull(self.find_pull(request, path, number))

    @route("GET", REPO + r"/issues/(\d+)")
    def issue(self, request, path, number):
        title, body = found(self.find(request, path).issues.get(int(number)))
        return {"number": int(number), "title": title, "body": body}

    @route("GET", REPO + r"/(issues|pulls)/(\d+)/comments")
    def comments(self, request, path, kind, number):
        pull = self.find_pull(request, path, number)
        comments = pull.comments if kind == "issues" else pull.inline
        return self.page(request, [self.comment(pull, comment) for comment in comments])

    @route("POST", REPO + r"/issues/(\d+)/comments")
    def add_comment(self, request, path, number):
        pull = self.find_pull(request, path, number)
        return Reply(self.comment(pull, pull.say(request.user, checked_body(request.json))), 201)

    @route("PATCH", REPO + r"/(issues|pulls)/comments/(\d+)")
    def edit_comment(self, request, path, kind, id):
        for pull in self.find(request, path).pulls.values():
            for comment in pull.comments if kind == "issues" else pull.inline:
                if comment.id == int(id):
                    comment.edit(checked_body(request.json))
                    return self.comment(pull, comment)
        raise Refusal(404, "Not Found")

    @route("DELETE", REPO + r"/issues/comments/(\d+)")
    def delete_comment(self, request, path, id):
        for pull in self.find(request, path).pulls.values():
            for comment in pull.comments:
                if comment.id == int(id):
                    pull.all_comments.remove(comment)
                    return Reply(b"", 204)
        raise Refusal(404, "Not Found")

    def add_inline(self, request, pull, comments):
        """All or none, and a refusal does not say which was at fault."""
        diff, checked = pull.diff(), []
        for fields in comments:
            line, first = fields["line"], fields.get("start_line")
            _, hunks = diff.get(fields["path"], (None, []))
            within = any(line in hunk and (first or line) in hunk for hunk in hunks)
            ordered = first is None or (first < line and fields.get("start_side") == "RIGHT")
            current = request.json.get("commit_id") == pull.head
            if not (within and ordered and current and fields.get("side") == "RIGHT"):
                raise Refusal(422, "Unprocessable Entity: Line could not be resolved")
            checked.append((checked_body(fields), (fields["path"], first or line, line)))
        return [pull.say(request.user, body, place) for body, place in checked]

    @route("POST", PULL + "/comments")
    def add_line_comment(self, request, path, number):
        pull = self.find_pull(request, path, number)
        return Reply(self.comment(pull, *self.add_inline(request, pull, [request.json])), 201)

    @route("POST", PULL + r"/comments/(\d+)/replies")
    def add_reply(self, request, path, number, id):
        pull = self.find_pull(request, path, number)
        [first] = found([c for c in pull.inline if c.id == int(id) and not c.parent])
        reply = pull.reply(request.user, checked_body(request.json), first)
        return Reply(self.comment(pull, reply), 201)

    @route("GET", PULL + "/reviews")
    def reviews(self, request, path, number):
        entries = [
            {"id": it.id, "user": account(it.user), "body": it.body, "submitted_at": it.created}
            for it in self.find_pull(request, path, number).reviews
        ]
        return self.page(request, entries)

    @route("POST", PULL + "/reviews")
    def add_review(self, request, path, number):
        pull = self.find_pull(request, path, number)
        if "event" not in request.json:
            return {"id": next(IDS), "state": "PENDING"}
        checked_body(request.json)
        self.add_inline(request, pull, request.json.get("comments", []))
        return {"id": next(IDS), "state": "COMMENTED"}

    def latest(self, request, path, sha, runs):
        """The latest status of each name, or the latest check run of each name in each suite."""
        statuses = enumerate(self.find(request, path).statuses, 1)
        wanted = [{**s, "id": n} for n, s in statuses if (s["sha"], "run" in s) == (sha, runs)]
        return {(status["name"], status.get("suite")): status for status in wanted}.values()

    @route("GET", REPO + r"/commits/(\w+)/status")
    def combined_status(self, request, path, sha):
        entries = [
            {"context": s["name"], **{k: s.get(k) for k in ("state", "description", "target_url")}}
            for s in self.latest(request, path, sha, False)
        ]
        return self.page(request, entries, lambda page: {"statuses": page})

    @route("GET", REPO + r"/commits/(\w+)/check-runs")
    def check_runs(self, request, path, sha):
        entries = [
            {
                "id": run["id"],
                "name": run["name"],
                "app": {"id": run.get("app", 1)},
                "conclusion": run["state"],
                "html_url": f"{self.url}/{run['name']}",
            }
            for run in self.latest(request, path, sha, True)
        ]
        return self.page(request, entries[::-1], lambda page: {"check_runs": page})

    @route("POST", REPO + r"/statuses/(\w{40})")
    def add_status(self, request, path, sha):
        fields = request.json
        known = fields["state"] in ("pending", "success", "failure", "error")
        if not known or len(fields.get("description", "")) > 140:
            raise Refusal(422, "Validation Failed")
        status = {"sha": sha, "name": fields["context"], **fields}
        self.find(request, path).statuses.append(status)
        return Reply(fields, 201)

    @route("POST", "/api/graphql")
    def graphql(self, request):
        """Knows only the viewer, when a comment was edited, review threads and resolving one."""
        query, variables = request.json["query"], request.json.get("variables", {})
        if self.graphql_limited:
            self.graphql_limited -= 1
            headers = {"x-ratelimit-remaining": 0, "x-ratelimit-reset": int(time.time())}
            return Reply({"errors": [{"type": "RATE_LIMITED"}]}, 200, headers)
        if "viewer" in query:
            return {"data": {"viewer": {"login": request.user}}}
        pulls = (pull for p in self.projects.values() for pull in p.pulls.values())
        if "lastEditedAt" in query:
            [comment] = [c for p in pulls for c in p.all_comments if f"C{c.id}" == variables["id"]]
            return {"data": {"node": {"lastEditedAt": comment.edited}}}
        if "mutation" in query:
            [thread] = [c for p in pulls for c in p.inline if f"T{c.id}" == variables["id"]]
            thread.resolved_by = None if "unresolve" in query else request.user
            return {"data": {}}
        path = f"{variables['owner']}/{variables['name']}"
        threads = self.find_pull(request, path, variables["number"]).inline
        threads = [comment for comment in threads if not comment.parent]
        start = int(variables.get("after") or 0)
        end = start + self.largest_page
        nodes = [
            {
                "id": f"T{thread.id}",
                "isResolved": bool(thread.resolved_by),
                "resolvedBy": account(thread.resolved_by) if thread.resolved_by in USERS else None,
                "comments": {"nodes": [{"fullDatabaseId": str(thread.id)}]},
            }
            for thread in threads[start:end]
        ]
        info = {"hasNextPage": end < len(threads), "endCursor": str(end)}
        page = {"reviewThreads": {"pageInfo": info, "nodes": nodes}}
        return {"data": {"repository": {"pullRequest": page}}}
