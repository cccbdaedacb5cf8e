"""One loopback server that plays any route, and the settings that send playrunner to it."""

import itertools
import json
import re
import sys
import threading
import time
import traceback
import urllib.parse
from collections.abc import Iterable, Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.providers import agents, credentials
from support.providers.credentials import GOOGLE_TOKEN, KEY
from support.providers.dialects import Anthropic, Bedrock, Chat, Gemini, Responses
from support.providers.script import Ask, Fault, Raw, Say, Violation, require
from support.providers.streams import fragments
from support.stub_model import Json

VERTEX = r"/v1(?:beta1)?/projects/acme/locations/us-east5/publishers"
PREDICT = "/anthropic/models/(.+):(?:rawPredict|streamRawPredict)"
GENERATE = r"/models/(.+):(?:generateContent|streamGenerateContent\?alt=sse)"
# Each route's dialect, its path, and the header or signature that authorises it.
HTTP_ROUTES = {
    "anthropic": (Anthropic(), r"/v1/messages(?:\?beta=true)?", "x-api-key"),
    "claude-vertex": (Anthropic(), VERTEX + PREDICT, "google"),
    "bedrock": (Bedrock(), "/model/([^/]+)/invoke(?:-with-response-stream)?", "bedrock"),
    "bedrock-mantle": (Anthropic(), "/anthropic/v1/messages", "bedrock-mantle"),
    "chat": (Chat(), "/v1/chat/completions", "authorization"),
    "responses": (Responses(), "/v1/responses", "authorization"),
    "azure": (Responses(), "/openai/v1/responses", "api-key"),
    "azure-chat": (Chat(), "/openai/v1/chat/completions", "api-key"),
    "azure-deployment": (
        Chat(),
        r"/openai/deployments/(.+)/chat/completions\?api-version=2024-10-21",
        "api-key",
    ),
    "gemini": (Gemini(), "/v1beta" + GENERATE, "x-goog-api-key"),
    "gemini-vertex": (Gemini(), VERTEX + "/google" + GENERATE, "google"),
}
AGENT_ROUTES = {"claude-cli": agents.Claude(), "cursor": agents.Cursor()}
# One route for each way of writing a reply.
ADAPTERS = ["anthropic", "bedrock", "chat", "responses", "gemini"]
ROUTES = [*HTTP_ROUTES, *AGENT_ROUTES]


class StandIn(ThreadingHTTPServer):
    """`script` takes an Ask and gives a Say, a Fault or a Raw. `asks` lists what was asked.

    `also` names further routes that are served at the same address.
    """

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, route, tls=None, also=()):
        super().__init__(("127.0.0.1", 0), Handler)
        self.route, self.asks, self.violations, self.issued = route, [], [], []
        self.script = lambda ask: ask.answer({"findings": []})
        self.also = also
        self.serials = itertools.count(1)
        self.tokens_issued, self.loaded = 0, []
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
        assert not self.violations, self.violations

    def handle_error(self, *_):
        if not isinstance(sys.exception(), OSError):
            self.violations.append(traceback.format_exc())

    def stage(self, name):
        return [ask for ask in self.asks if ask.stage == name]

    def settings(self, directory):
        """The environment and the arguments of `review` for this route."""
        url, route = self.url, self.route
        if route in AGENT_ROUTES:
            program = "claude" if route == "claude-cli" else "cursor-agent"
            agents.install(directory / "bin" / program, self.server_port)
            key = "CLAUDE_CODE_OAUTH_TOKEN" if route == "claude-cli" else "CURSOR_API_KEY"
            path = f"{directory / 'bin'}:/usr/local/bin:/usr/bin:/bin"
            return {"PATH": path, key: KEY}, ["--provider", route]
        google = {"GOOGLE_CLOUD_PROJECT": "acme"}
        if route.endswith("vertex"):
            (directory / "account.json").write_text(credentials.service_account(f"{url}/token"))
            google["GOOGLE_APPLICATION_CREDENTIALS"] = directory / "account.json"
        aws = {
            "ANSIBLE_CLAUDE_PROVIDER": route,
            "AWS_REGION": credentials.AWS_REGION,
            "AWS_ACCESS_KEY_ID": credentials.AWS_ID,
            "AWS_SECRET_ACCESS_KEY": credentials.AWS_SECRET,
            "AWS_SESSION_TOKEN": credentials.AWS_SESSION,
        }
        openai = {"OPENAI_BASE_URL": f"{url}/v1", "OPENAI_API_KEY": KEY}
        azure = {"AZURE_OPENAI_ENDPOINT": f"{url}/", "AZURE_OPENAI_API_KEY": KEY}
        environment = {
            "anthropic": {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": KEY},
            "claude-vertex": {
                **google,
                "ANSIBLE_CLAUDE_PROVIDER": "vertex",
                "ANTHROPIC_VERTEX_BASE_URL": f"{url}/v1",
                "ANTHROPIC_VERTEX_REGION": "us-east5",
            },
            "bedrock": {**aws, "ANTHROPIC_BEDROCK_BASE_URL": url},
            "bedrock-mantle": {**aws, "ANTHROPIC_BEDROCK_MANTLE_BASE_URL": f"{url}/anthropic"},
            "chat": openai,
            "responses": openai,
            "azure": azure,
            "azure-chat": azure,
            "azure-deployment": {**azure, "OPENAI_API_VERSION": "2024-10-21"},
            "gemini": {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": KEY},
            "gemini-vertex": {
                **google,
                "ANSIBLE_GEMINI_BACKEND": "vertex",
                "GOOGLE_VERTEX_BASE_URL": url,
                "GOOGLE_CLOUD_LOCATION": "us-east5",
            },
        }[route]
        api = {"responses": "responses", "azure-chat": "chat", "azure-deployment": "chat"}
        return environment, ["-e", f"review_openai_api={api[route]}"] if route in api else []

    def consult(self, ask, body):
        ask.body, ask.arrived = body, time.monotonic()
        self.asks.append(ask)
        return self.script(ask)


def is_streamed(route: str, path: str, body: Json) -> bool:
    by_path = bool(re.search(":stream|-response-stream$", path))
    by_body = body.get("stream", False)
    require(by_body or "stream_options" not in body, "stream_options needs stream")
    if route == "claude-vertex":
        require(by_path == by_body, "the path and `stream` disagree")
    elif route == "bedrock" or "gemini" in route:
        require("stream" not in body, "stream: Extra inputs are not permitted")
    return by_path or by_body


def stream_of(ask: Ask, say: Say, body: Json) -> Iterator[bytes]:
    dialect = HTTP_ROUTES[ask.route][0]
    stream = dialect.stream
    first, *rest = map(stream.frame, stream.content(body))
    yield from fragments(b"".join([first, stream.heartbeat, *rest]))
    for _ in say.heartbeats:
        yield stream.heartbeat
    ending = stream.ending(body, ask.body)
    match say.delivery:
        case "dropped" | "half an event":
            yield ending[0][: len(ending[0]) // 2]
        case "error event":
            _, headers, error = dialect.fault(Fault("server", "It broke off"))
            yield stream.failure(headers, error)
        case "as asked" | "stream":
            yield from fragments(b"".join(ending))


class Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        """Ollama's list of loaded models, or else a container's credential endpoint."""
        if self.path.endswith("/api/ps"):
            loaded = self.server.loaded
            return self.reply(200 if loaded else 404, {}, {"models": loaded})
        self.server.tokens_issued += 1
        self.reply(200, {}, credentials.AWS_ROLE)

    def do_POST(self):
        raw = self.rfile.read(int(self.headers["content-length"]))
        if self.path == "/token":
            self.server.tokens_issued += 1
            return self.reply(200, {}, credentials.google_token(raw.decode()))
        if self.path == "/agent":
            agent, launch = AGENT_ROUTES[self.server.route], json.loads(raw)
            ask = agent.read(launch)
            say = self.server.consult(ask, launch)
            return self.reply(200, {}, agent.write(say, getattr(say, "model", None) or ask.model))
        # A request through a proxy names the whole URL.
        path = re.sub("^http://[^/]+", "", self.path)
        served = [self.server.route, *self.server.also]
        matching = [route for route in served if re.fullmatch(HTTP_ROUTES[route][1], path)]
        route = (matching or served)[0]
        dialect = HTTP_ROUTES[route][0]
        try:
            ask = self.read(route, path, raw)
        except Violation as violation:
            self.server.violations.append(str(violation))
            return self.reply(*dialect.fault(Fault("request", str(violation))))
        say = self.server.consult(ask, json.loads(raw))
        if isinstance(say, Raw):
            return self.reply_in_chunks(say.status, say.content_type, say.chunks)
        if isinstance(say, Fault):
            status, headers, body = dialect.fault(say)
            return self.reply(say.status or status, headers, body)
        body, signed = dialect.write(say, say.model or ask.model, next(self.server.serials))
        self.server.issued += signed
        body |= say.extra
        if not say.counted:
            body = {name: value for name, value in body.items() if not name.startswith("usage")}
        if say.delivery == "plain" or (say.delivery == "as asked" and not ask.streamed):
            return self.reply(200, {}, body)
        chunks = stream_of(ask, say, body)
        self.reply_in_chunks(200, dialect.stream.content_type, chunks, say.delivery != "dropped")

    def read(self, route: str, path: str, raw: bytes) -> Ask:
        dialect, pattern, authority = HTTP_ROUTES[route]
        found = re.fullmatch(pattern, path)
        require(found, f"no such path: {self.path}")
        require(self.is_authorised(authority, raw), "not authorised")
        body = json.loads(raw)
        if isinstance(dialect, Anthropic):
            in_path = bool(found.groups())
            require(("model" in body) != in_path, "the model belongs in the path or the body")
            version = (
                body.get("anthropic_version") if in_path else self.headers["anthropic-version"]
            )
            require(version, "the API version is missing")
        model = urllib.parse.unquote(found[1]) if found.groups() else body["model"]
        ask = dialect.read(body, model)
        for turn in ask.echoed:
            require(turn in self.server.issued, f"a turn came back changed: {turn}")
        ask.route, ask.headers = route, {k.lower(): v for k, v in self.headers.items()}
        ask.stage = ask.headers.get("x-playrunner-stage", "")
        ask.streamed = is_streamed(route, path, body)
        return ask

    def is_authorised(self, authority, raw):
        bearer = self.headers.get("authorization", "").removeprefix("Bearer ")
        if authority == "google":
            return bearer == GOOGLE_TOKEN
        if authority.startswith("bedrock") and bearer != KEY:
            return credentials.is_signed(authority, self.path, self.headers, raw)
        return KEY in (bearer, self.headers.get(authority))

    def reply(self, status, headers, body):
        data = json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"content-type": "application/json", **headers}.items():
            self.send_header(name, value)
        self.send_header("content-length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def reply_in_chunks(
        self, status: int, content_type: str, chunks: Iterable[bytes], finish: bool = True
    ) -> None:
        self.send_response(status)
        self.send_header("content-type", content_type)
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        for chunk in chunks:
            self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
        if finish:
            self.wfile.write(b"0\r\n\r\n")
        else:
            self.close_connection = True

    def log_message(self, *_):
        pass
