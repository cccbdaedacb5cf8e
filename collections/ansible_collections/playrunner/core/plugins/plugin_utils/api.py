"""The REST API of AWX and AAP, configured by the variables that their own collections read."""

from __future__ import annotations

import base64
import http.client
import json
import ssl
import urllib.error
import urllib.request
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlencode

Json = dict[str, Any]


class SetupError(Exception):
    """Says what stopped the set-up, and what to do about it."""


class NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirect would take the login with it, and turn a write into a read."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


class Api:
    def __init__(self, environment: Mapping[str, str]) -> None:
        def given(name: str) -> str:
            return environment.get(f"CONTROLLER_{name}") or environment.get(f"TOWER_{name}", "")

        host, token, user = given("HOST").rstrip("/"), given("OAUTH_TOKEN"), given("USERNAME")
        if not host or not (token or user):
            raise SetupError(
                "Set CONTROLLER_HOST, and CONTROLLER_OAUTH_TOKEN or else CONTROLLER_USERNAME and "
                "CONTROLLER_PASSWORD, in the environment."
            )
        self.host = host if "://" in host else f"https://{host}"
        prefix = given("OPTIONAL_API_URLPATTERN_PREFIX").strip("/") or "api"
        self.root = f"{self.host}/{prefix}/v2/"
        login = base64.b64encode(f"{user}:{given('PASSWORD')}".encode()).decode()
        self.authorization = f"Bearer {token}" if token else f"Basic {login}"
        # Ansible's `open_url` would load the authorities again for each of hundreds of requests.
        context = ssl.create_default_context()
        if given("VERIFY_SSL").lower() in ("false", "no", "off", "0"):
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        secure = urllib.request.HTTPSHandler(context=context)
        self.opener = urllib.request.build_opener(secure, NoRedirects)
        self.timeout = float(given("REQUEST_TIMEOUT") or 60)

    def call(self, method: str, path: str, body: Json | None = None) -> Json:
        return dict(self.fetch(method, path, body))

    def fetch(self, method: str, path: str, body: Json | None = None) -> Any:
        headers = {"Authorization": self.authorization, "Content-Type": "application/json"}
        data = None if body is None else json.dumps(body).encode()
        try:
            request = urllib.request.Request(self.root + path, data, headers, method=method)
            with self.opener.open(request, timeout=self.timeout) as answer:
                return json.loads(answer.read() or "{}")
        except urllib.error.HTTPError as error:
            detail = error.read(500).decode(errors="replace")
            raise SetupError(
                f"The controller answered {error.code} to {method} {self.root}{path}: {detail}"
            ) from None
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise SetupError(f"Cannot use the controller's API at {self.root}: {error}") from None

    def pages(self, endpoint: str, **query: object) -> list[Json]:
        found: list[Json] = []
        page = 0
        while True:
            page += 1
            paging = {"order_by": "id", "page_size": 200, "page": page}
            answer = self.call("GET", f"{endpoint}/?{urlencode(query | paging)}")
            found += answer["results"]
            if not answer["next"]:
                return found
