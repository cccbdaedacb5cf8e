"""Enough of AWX's REST API for the real awx.awx modules, and its injection of a credential."""

import json
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl, unquote, urlsplit

from jinja2.sandbox import ImmutableSandboxedEnvironment

from support.jobs_controller import unsafe


class Controller(ThreadingHTTPServer):
    """`objects` holds what was created, by endpoint; `related` what was posted under an object."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.objects, self.related = defaultdict(list), defaultdict(list)
        self.objects["unified_job_templates"] = self.objects["job_templates"]
        self.create("organizations", {"name": "Default"})
        url = f"http://127.0.0.1:{self.server_port}"
        self.env = {"CONTROLLER_HOST": url, "CONTROLLER_OAUTH_TOKEN": "token"}
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def create(self, endpoint, fields):
        number = len(self.objects[endpoint]) + 1
        url = f"/api/v2/{endpoint}/{number}/"
        links = {"survey_spec": f"{url}survey_spec/"}
        made = {"id": number, "url": url, "related": links, "summary_fields": {}, **fields}
        if endpoint == "projects":
            sync = self.create("project_updates", {"name": "sync", "status": "successful"})
            made |= {"scm_revision": "", "summary_fields": {"current_update": sync}}
        self.objects[endpoint].append(made)
        return made


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        endpoint, *rest = self.route()
        found = self.server.objects[endpoint]
        if len(rest) == 1:
            name = unquote(rest[0]).split("++")[0]
            return self.reply(200, next(o for o in found if name in (o["name"], str(o["id"]))))
        wanted = parse_qsl(urlsplit(self.path).query)
        found = [o for o in found if not rest and all(str(o.get(k)) == v for k, v in wanted)]
        return self.reply(200, {"count": len(found), "next": None, "results": found})

    def do_POST(self):
        endpoint, *rest = self.route()
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if not rest:
            return self.reply(201, self.server.create(endpoint, body))
        self.server.related[rest[-1]].append(body)
        return self.reply(200, {}) if rest[-1] == "survey_spec" else self.reply(204)

    def route(self):
        return urlsplit(self.path).path.strip("/").split("/")[2:]

    def reply(self, status, body=None):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(b"" if body is None else json.dumps(body).encode())

    def log_message(self, *_):
        pass


def inject(injectors, inputs, name):
    """A credential's part of a job: its environment, files and command line."""
    files, paths = {}, SimpleNamespace()
    scope = {key: value for key, value in inputs.items() if value}
    scope["tower"] = SimpleNamespace(filename=paths)

    def render(kind):
        templates = injectors.get(kind, {}).items()
        jinja = ImmutableSandboxedEnvironment()
        return {key: jinja.from_string(text).render(**scope) for key, text in templates}

    for key, text in render("file").items():
        files[f"env/{name}-{key}"] = text
        setattr(paths, key.split(".")[1], f"/runner/env/{name}-{key}")
    if variables := render("extra_vars"):
        files[f"env/{name}"] = unsafe(variables)
    return render("env"), files, f"-e @/runner/env/{name}" if variables else ""
