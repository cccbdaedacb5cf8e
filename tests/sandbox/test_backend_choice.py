"""With no back end named, the machine's is used, and a configured gateway is never replaced."""

import json

import pytest

from support.environments import checklist, outcomes, summary
from support.forge_stand_in import GitHub


@pytest.fixture(autouse=True)
def bare_machine(playrunner, repo, tmp_path):
    del playrunner.env["PLAYRUNNER_SANDBOX_BACKEND"]
    playrunner.env["DOCKER_HOST"] = f"unix://{tmp_path}/absent.sock"
    playrunner.env["OPENSHELL_SYSTEM_GATEWAY_DIR"] = tmp_path / "absent"
    repo.commit(checklist("true"))
    repo.commit({"new": ""})


def test_a_container_engine_comes_first(playrunner, review, engine):
    del playrunner.env["DOCKER_HOST"]
    found = review(sandbox_image=engine.image)
    assert outcomes(found) == ["pass"] and f"container, image {engine.image}" in found["notes"][0]


def test_bubblewrap_serves_only_a_local_change(playrunner, review, doctor, tmp_path):
    found = review()
    assert outcomes(found) == ["pass"] and "the sandbox is: bubblewrap" in found["notes"][0]
    assert "since no OpenShell gateway is configured" in doctor()
    with GitHub(tmp_path / "github") as github:
        github.project("acme/shop", checklist("true")).pull({"new": ""})
        found = summary(playrunner, "acme/shop#1", "--provider=rules", env=github.env, code=1)
    assert outcomes(found) == ["not_run"] and "there is no sandbox" in found["gaps"][0]


@pytest.mark.parametrize("where", ["variable", "the CLI's record"])
def test_a_configured_gateway_that_fails_is_not_replaced(playrunner, review, closed_port, where):
    url = f"http://127.0.0.1:{closed_port}"
    if where == "variable":
        playrunner.env["OPENSHELL_GATEWAY_URL"] = url
    else:
        (record := playrunner.home / ".config/openshell/gateways/openshell").mkdir(parents=True)
        (record / "metadata.json").write_text(json.dumps({"gateway_endpoint": url}))
    found = review(code=1)
    assert outcomes(found) == ["not_run"] and "cannot reach" in found["gaps"][0]
