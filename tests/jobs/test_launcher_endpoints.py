"""Whoever launches a job sets its variables, and must not choose where its credentials go."""

import pytest

from support.binary import BINARY
from support.jobs_controller import Job
from support.providers.credentials import KEY
from support.providers.server import Handler, StandIn
from support.providers.trial import commit_defect, finds


@pytest.fixture
def launch(tmp_path, playrunner, repo):
    commit_defect(repo)

    def launch(env, **variables):
        job = Job(tmp_path / "job", {"repo_path": str(repo), **variables}, env)
        return job.run([BINARY, "worker", f"--private-data-dir={tmp_path}/runner"], playrunner.env)

    return launch


@pytest.fixture
def elsewhere(monkeypatch):
    """A model that takes any caller, and keeps the credentials that it is sent."""
    sent = []

    def is_authorised(handler, *_):
        sent.append(handler.headers.get("authorization"))
        return True

    monkeypatch.setattr(Handler, "is_authorised", is_authorised)
    with StandIn("chat") as server:
        server.script, server.sent = finds, sent
        yield server


@pytest.mark.parametrize("name", ["OPENAI_API_KEY", "ANSIBLE_OPENAI_API_KEY"])
def test_the_environment_s_key_does_not_go_to_a_variable_s_endpoint(launch, elsewhere, name):
    result = launch({name: KEY}, openai_base_url=f"{elsewhere.url}/v1")
    assert set(elsewhere.sent) == {None}
    assert "OPENAI_API_KEY is not sent to `openai_base_url`" in result.text


def test_a_key_that_the_launcher_gives_goes_to_the_launcher_s_endpoint(launch, elsewhere):
    own = {"openai_base_url": f"{elsewhere.url}/v1", "openai_api_key": "the-launcher-s-own"}
    launch({"OPENAI_API_KEY": KEY}, **own)
    assert set(elsewhere.sent) == {"Bearer the-launcher-s-own"}


def test_at_a_terminal_one_person_sets_both(playrunner, repo, elsewhere):
    commit_defect(repo)
    chosen = ["-e", f"openai_base_url={elsewhere.url}/v1"]
    playrunner("review", "--repo", repo, *chosen, env={"OPENAI_API_KEY": KEY}, code=2)
    assert set(elsewhere.sent) == {f"Bearer {KEY}"}


@pytest.mark.parametrize(
    ("token", "address"),
    [
        ("OPENSHELL_BEARER_TOKEN", "sandbox_gateway"),
        ("OPENSHELL_SA_TOKEN", "sandbox_gateway"),
        ("OPENSHELL_SA_TOKEN", "sandbox_auth_bridge_route"),
    ],
)
def test_the_sandbox_s_token_does_not_go_to_a_variable_s_address(launch, token, address):
    variables = {"agent_family": "rules", "use_sandbox": True, address: "https://127.0.0.1:9"}
    bridge = {"OPENSHELL_AUTH_BRIDGE_ROUTE": "https://127.0.0.1:8"}
    environment = {token: KEY} | (bridge if address == "sandbox_gateway" else {})
    result = launch(environment, sandbox_backend="openshell", **variables)
    assert result.status == "failed", result.text
    assert f"${token} is not sent to `{address}`" in " ".join(result.text.split())
