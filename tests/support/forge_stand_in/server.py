"""What both stand-ins share: routing, tokens, paging, rate limits, faults and git's transport."""

import base64
import gzip
import json
import math
import re
import subprocess
import sys
import threading
import time
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from support.binary import clean_environment
from support.forge_stand_in.projects import Project

USERS = ["bot", "author", "maintainer", "reader"]


class Refusal(Exception):
    def __init__(self, status, message, headers=None):
        self.reply = Reply({"message": message}, status, headers or {})


@dataclass
class Reply:
    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: object
    data: bytes
    user: str | None = None
    status: int = 0

    @property
    def json(self):
        return json.loads(self.data or "{}")


@dataclass
class Fault:
    pattern: str
    status: int
    times: float
    # Whether the request takes effect before it is answered with the error.
    late: bool
    holding: str
    headers: dict


def route(method, pattern):
    def mark(handler):
        handler.route = (method, re.compile(pattern))
        return handler

    return mark


class Forge(ThreadingHTTPServer):
    """Subclasses give `api_path`, `head_ref`, `pull_section`, `page_size` and the routes."""

    daemon_threads = True
    request_queue_size = 256

    def __init__(self, directory, prefix="", tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.directory, self.prefix = directory, prefix
        self.origin = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.url = self.origin + prefix
        self.token = f"token-of-the-bot-on-{self.server_port}"
        self.tokens = {self.token: "bot"}
        self.projects, self.requests, self.faults = {}, [], []
        self.largest_page, self.allowance, self.spent, self.reset = 100, None, 0, 0
        self.lock = threading.Lock()
        methods = (getattr(self, name) for name in dir(type(self)) if name != "writes")
        self.routes = [method for method in methods if hasattr(method, "route")]
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def project(self, path, files):
        project = self.projects[path] = Project(self, path, self.directory / f"{path}.git")
        project.git_dir.mkdir(parents=True)
        project.git("init", "-q", "--bare", "--template=", "-b", "main")
        project.commit("refs/heads/main", None, files)
        return project

    def copy(self, original, path):
        """Another project with the same commits and pull requests, at no cost."""
        project = self.projects[path] = Project(self, path, original.git_dir)
        for number, pull in original.pulls.items():
            project.pulls[number] = replace(pull, project=project, all_comments=[])
        return project

    def fail(self, pattern, status, times=math.inf, late=False, holding="", headers=None):
        """Fails requests whose "METHOD path" matches, and whose body holds `holding`."""
        self.faults.append(Fault(pattern, status, times, late, holding, headers or {}))

    def seen(self, pattern):
        return [r for r in self.requests if re.search(pattern, f"{r.method} {r.path}")]

    @property
    def writes(self):
        changes = [r for r in self.seen(r"^(?!GET).*/api/") if r.status < 300]
        return [r for r in changes if "graphql" not in r.path or b"mutation" in r.data]

    def find(self, request, path):
        project = self.projects.get(path)
        if not project or (project.private and not request.user):
            raise Refusal(404, "Not Found")
        return project

    def find_pull(self, request, path, number):
        return found(self.find(request, path).pulls.get(int(number)))

    def page(self, request, entries, wrap=lambda entries: entries):
        size = min(int(request.query.get("per_page", self.page_size)), self.largest_page)
        number = int(request.query.get("page", 1))
        reply = Reply(wrap(entries[(number - 1) * size : number * size]))
        if number * size < len(entries):
            query = urlencode({**request.query, "page": number + 1})
            reply.headers["Link"] = f'<{self.origin}{request.path}?{query}>; rel="next"'
        return reply

    def respond(self, request):
        name = f"{request.method} {request.path}"
        with self.lock:
            self.requests.append(request)
            due = (f for f in self.faults if f.times and re.search(f.pattern, name))
            if fault := next((f for f in due if f.holding.encode() in request.data), None):
                fault.times -= 1
        try:
            reply = self.dispatch(request) if not fault or fault.late else None
            if fault:
                raise Refusal(fault.status, "refused by the stand-in", fault.headers)
        except Refusal as refusal:
            reply = refusal.reply
        request.status = reply.status
        return reply

    def dispatch(self, request):
        path = found(request.path.startswith(self.prefix) and request.path[len(self.prefix) :])
        if transport := re.fullmatch(r"/(.+)\.git/(info/refs|git-\w+-pack)", path):
            return self.serve_git(request, *transport.groups())
        with self.lock:
            self.spend()
            request.user = self.authenticate(request)
            if request.method != "GET" and not request.user:
                raise Refusal(401, "Requires authentication")
            for handler in self.routes:
                method, pattern = handler.route
                match = pattern.fullmatch(path.removeprefix(self.api_path))
                if match and method == request.method:
                    reply = handler(request, *map(unquote, match.groups()))
                    return reply if isinstance(reply, Reply) else Reply(reply)
        raise Refusal(404, "Not Found")

    def spend(self):
        """With `allowance` set, only so many requests are served in each two seconds."""
        if time.time() >= self.reset:
            self.spent, self.reset = 0, int(time.time()) + 2
        self.spent += 1
        if self.allowance and self.spent > self.allowance:
            raise self.rate_limit()

    def user_of(self, token):
        if token and token not in self.tokens:
            raise Refusal(401, "Bad credentials")
        return self.tokens.get(token)

    def serve_git(self, request, path, action):
        pair = base64.b64decode(request.headers.get("authorization", "").removeprefix("Basic "))
        name, _, token = pair.decode().partition(":")
        request.user = self.tokens.get(token) if name == self.git_user(token) else None
        project = found(self.projects.get(path))
        service = request.query.get("service", action)
        if not request.user and (project.private or service != "git-upload-pack"):
            raise Refusal(401, "Unauthorized", {"WWW-Authenticate": 'Basic realm="git"'})
        advertise = ["--advertise-refs"] * (action == "info/refs")
        command = ["git", service[4:], "--stateless-rpc", *advertise, project.git_dir]
        protocol = request.headers.get("git-protocol", "")
        environment = {**clean_environment(self.directory), "GIT_PROTOCOL": protocol}
        body = subprocess.run(command, input=request.data, env=environment, capture_output=True)
        banner = f"# service={service}\n" if advertise else ""
        start = banner and f"{len(banner) + 4:04x}{banner}0000"
        kind = f"application/x-{service}-{'advertisement' if advertise else 'result'}"
        return Reply(start.encode() + body.stdout, headers={"Content-Type": kind})

    def handle_error(self, *args):
        if not isinstance(sys.exception(), OSError):
            super().handle_error(*args)


def found(value):
    if not value:
        raise Refusal(404, "Not Found")
    return value


class Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def serve(self):
        data = self.rfile.read(int(self.headers.get("content-length", 0)))
        while self.headers.get("transfer-encoding") == "chunked":
            size = int(self.rfile.readline(), 16)
            data += self.rfile.read(size + 2)[:-2]
            if not size:
                break
        if self.headers.get("content-encoding") == "gzip":
            data = gzip.decompress(data)
        url = urlsplit(self.path)
        request = Request(self.command, url.path, dict(parse_qsl(url.query)), self.headers, data)
        reply = self.server.respond(request)
        body = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        self.send_response(reply.status)
        headers = {"Content-Type": "application/json", "Content-Length": len(body)}
        for name, value in {**headers, **reply.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = serve

    def log_message(self, *_):
        pass
