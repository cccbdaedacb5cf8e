"""Enough of AWX's REST API for the set-up and for a gated job, with the refusals that matter.

Its rules are those of AWX 24.6.1: awx/api/serializers.py and awx/api/views/__init__.py.
"""

import copy
import itertools
import json
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from support import tools

ADMIN, AUDITOR = "the-admin-token", "the-auditor-token"
NODES = "workflow_job_template_nodes"
LINKS = ("success_nodes", "failure_nodes", "always_nodes")
# So that every list is paged.
PAGE = 5
CHILDREN = {
    "inventories": [("hosts", "inventory")],
    "job_templates": [("schedules", "unified_job_template")],
    "workflow_job_templates": [
        ("schedules", "unified_job_template"),
        (NODES, "workflow_job_template"),
    ],
}


class Refused(Exception):
    pass


class Controller(ThreadingHTTPServer):
    """Ids are unique across endpoints. `links[id, relation]` lists the ids that are related."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.objects, self.links, self.surveys = {}, defaultdict(list), {}
        self.ids, self.writes = itertools.count(1), []
        self.organization = self.create("organizations", name="Default")["id"]
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.env = {"CONTROLLER_HOST": self.url, "CONTROLLER_OAUTH_TOKEN": ADMIN}
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def all(self, endpoint, **query):
        def has(it, name, value):
            return str(value) in map(str, [it.get(name), *self.links.get((it["id"], name), [])])

        found = [it for it in self.objects.values() if it["endpoint"] == endpoint]
        return [it for it in found if all(has(it, *pair) for pair in query.items())]

    def get(self, endpoint, name=None, **query):
        [found] = self.all(endpoint, **query, **({"name": name} if name else {}))
        return found

    def related(self, it, relation):
        return [self.objects[id] for id in self.links.get((it["id"], relation), [])]

    def names(self, it, relation):
        return sorted(each.get("name") or each["username"] for each in self.related(it, relation))

    def create(self, endpoint, **fields):
        made = {"id": next(self.ids), "endpoint": endpoint, "summary_fields": {}}
        if endpoint.endswith("job_templates"):
            roles = {name: self.create("roles") for name in ("read_role", "approval_role")}
            made |= {"summary_fields": {"object_roles": roles}, "extra_vars": ""}
        if endpoint == "projects":
            made["status"] = "successful"
        self.objects[made["id"]] = made | fields
        return self.objects[made["id"]]

    def delete(self, it):
        del self.objects[it["id"]]
        for ids in self.links.values():
            ids[:] = [id for id in ids if id != it["id"]]
        for endpoint, parent in CHILDREN.get(it["endpoint"], []):
            for child in self.all(endpoint, **{parent: it["id"]}):
                self.delete(child)

    def state(self):
        links = {key: ids for key, ids in self.links.items() if ids}
        return copy.deepcopy((self.objects, links, self.surveys))

    def shown(self, it):
        if it["endpoint"] != "credentials":
            return it
        fields = self.objects[it["credential_type"]]["inputs"]["fields"]
        secret = {field["id"]: "$encrypted$" for field in fields if field.get("secret")}
        return it | {"inputs": {k: secret.get(k, v) for k, v in it["inputs"].items()}}

    def read(self, endpoint, it, relation, query):
        page = int(query.pop("page", 1))
        query = {k: v for k, v in query.items() if k not in ("order_by", "page_size")}
        if it and not relation:
            return self.shown(it)
        if relation == "survey_spec":
            return self.surveys.get(it["id"], {})
        if relation == "playbooks":
            playbooks = tools.ROOT.glob("collections/**/playbooks/*.yml")
            return [str(path.relative_to(tools.ROOT)) for path in playbooks]
        found = self.related(it, relation) if it else self.all(endpoint, **query)
        results = [self.shown(each) for each in found[(page - 1) * PAGE : page * PAGE]]
        return {"results": results, "next": "more" if len(found) > page * PAGE else None}

    def write(self, method, endpoint, it, relation, body):
        is_used_type = it and self.all("credentials", credential_type=it["id"])
        if is_used_type and (method == "DELETE" or "inputs" in body):
            raise Refused("a credential type that is in use cannot be changed")
        if not it:
            return self.shown(self.create(endpoint, **body))
        if relation == "survey_spec":
            self.surveys[it["id"]] = body
        elif relation == "create_approval_template":
            it["unified_job_template"] = self.create("workflow_approval_templates", **body)["id"]
        elif body.get("disassociate"):
            self.links[it["id"], relation].remove(body["id"])
        elif relation and relation != "update":
            kind = self.objects[body["id"]].get("credential_type")
            if kind and kind in [each["credential_type"] for each in self.related(it, relation)]:
                raise Refused("Cannot assign multiple credentials of one type")
            self.links[it["id"], relation].append(body["id"])
        elif method == "DELETE":
            self.delete(it)
        else:
            it.update(body)
            return self.shown(it)
        return {}


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        controller, url = self.server, urlsplit(self.path)
        endpoint, id, relation = [*url.path.strip("/").split("/")[2:], None, None][:3]
        body = json.loads(self.rfile.read(int(self.headers["content-length"] or 0)) or "{}")
        it = id and controller.objects.get(int(id))
        allowed = (ADMIN, AUDITOR) if self.command == "GET" else (ADMIN,)
        if self.headers["authorization"].removeprefix("Bearer ") not in allowed:
            return self.reply(401, {"detail": "Authentication credentials were not provided."})
        if id and not (it and it["endpoint"] == endpoint):
            return self.reply(404, {"detail": "Not found."})
        if self.command == "GET":
            query = dict(parse_qsl(url.query))
            return self.reply(200, controller.read(endpoint, it, relation, query))
        controller.writes.append(f"{self.command} {url.path}")
        try:
            return self.reply(200, controller.write(self.command, endpoint, it, relation, body))
        except Refused as refusal:
            return self.reply(400, {"error": str(refusal)})

    do_GET = do_POST = do_PATCH = do_DELETE = answer

    def reply(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


def set_up(controller, playrunner, variables, *options, code=0):
    """Runs ee/awx/setup.yml, and returns its output."""
    required = {
        "playrunner_image": "registry.example.com/playrunner-ee:1",
        "playrunner_project_url": "https://git.example.com/playrunner.git",
    }
    done = playrunner(
        *(tools.ROOT / "ee/awx/setup.yml", "-v", "-e", json.dumps(required | variables), *options),
        program=tools.ansible() / "ansible-playbook",
        env=controller.env,
        code=code,
    )
    return done.stdout + done.stderr
