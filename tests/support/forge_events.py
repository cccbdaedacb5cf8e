"""Webhook payloads: real Gitea's deliveries, and the least that the others' have in common."""

import json
import queue
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from support.binary import DEADLINE
from support.forge_flaws import spotting
from support.forge_stand_in import GitHub
from support.stub_model import Call, text_of, verdict

ANSWER = "It counts baskets:\n\n- once\n- twice"


class Deliveries(HTTPServer):
    """Receives a Gitea repository's webhooks."""

    def __init__(self, repository):
        super().__init__(("127.0.0.1", 0), Receiver)
        self.payloads = queue.Queue()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        config = {"url": f"http://127.0.0.1:{self.server_port}/", "content_type": "json"}
        events = ["push", "issue_comment", "pull_request"]
        hook = {"type": "gitea", "active": True, "config": config, "events": events}
        repository.api("POST", "/hooks", hook)

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def until(self, sender):
        """Each payload, up to the next that `sender` causes on a pull request."""
        while True:
            payload = self.payloads.get(timeout=DEADLINE)
            yield payload
            if "pull_request" in payload and payload["sender"]["login"] == sender:
                return


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.payloads.put(json.loads(self.rfile.read(int(self.headers["content-length"]))))
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_):
        pass


def payload(pull, comment=None, action=None):
    """What a stand-in's forge sends for a push to `pull`, or for a comment on it."""
    url = pull.project.url
    if isinstance(pull.project.forge, GitHub):
        event = {"action": action or "synchronize", "repository": {"html_url": url}}
        if not comment:
            return event | {"pull_request": {"number": pull.number}, "sender": {"login": "author"}}
        event |= {"action": "created", "sender": {"login": comment.user}}
        issue = {"number": pull.number, "pull_request": {}}
        place = {"pull_request": issue} if comment.place else {"issue": issue}
        return event | place | {"comment": {"body": comment.body}}
    event = {
        "project": {"web_url": url},
        "user": {"username": comment.user if comment else "author"},
    }
    if not comment:
        attributes = {"iid": pull.number, "action": action or "update"}
        return event | {"object_kind": "merge_request", "object_attributes": attributes}
    event |= {"object_kind": "note", "merge_request": {"iid": pull.number}}
    return event | {"object_attributes": {"note": comment.body}}


def talking(otherwise=None):
    """A model that takes "wrong" for a dispute, and whose verifier quotes an objection's `code`."""
    otherwise = otherwise or spotting()

    def answer(stage, request):
        asked = text_of([m for m in request["messages"] if m["role"] == "user"][-1])
        if stage == "ask":
            found = re.search(r"^The finding (\w+)", asked, re.M)
            disputed = found[1] if found and "wrong" in asked.split("The message:")[-1] else ""
            return Call("report_answer", {"answer": ANSWER, "disputes": disputed})
        if stage == "verify" and (quoted := re.search(r"objects:\n.*`(.+)`", asked)):
            return verdict(quoted[1], "refuted")
        return otherwise(stage, request)

    return answer
