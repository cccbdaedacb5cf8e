"""The diagnostic log shows each call with its time and outcome, and no secret."""

import re

import pytest

from support.forge_flaws import source


def log_of(pods, *arguments, env):
    run = pods.new().start("review", "--no-sandbox", "--json", *arguments, env=env)
    output, errors = run.communicate()
    assert "DEBUG" not in output
    return errors


@pytest.mark.parametrize("ask", [(["-v"], {}), ([], {"PLAYRUNNER_LOG": "debug"})])
def test_http_and_git_calls_are_logged(github, pods, model, ask):
    pull = github.project("acme/shop", source()).pull(source(race=12))
    log = log_of(pods, pull.url, *ask[0], env=github.env | ask[1])
    for call in (r"GET \S+/pulls/1: 200 OK", r"git fetch .*: ok", r"POST \S+/completions: 200 OK"):
        assert re.search(rf"{call} ms=\d+$", log, re.M), log
    assert github.token not in log and model.env["OPENAI_API_KEY"] not in log


def test_a_failure_is_logged_masked_and_a_filter_picks_a_part(github, pods, model):
    pull = github.project("acme/shop", source()).pull(source(race=12))
    model.answer = lambda *_: 401
    key = "a-key-in-the-path"
    env = {"PLAYRUNNER_LOG": "playrunner_net=debug", "OPENAI_API_KEY": key}
    env["OPENAI_BASE_URL"] = f"{model.url}/{key}"
    log = log_of(pods, pull.url, env=github.env | env)
    assert "[REDACTED]/chat/completions: 401" in log and key not in log and "git fetch" not in log


@pytest.mark.parametrize("typo", ["verbose", "playrunner_gti=debug", "playrunner_git=debgu"])
def test_a_misspelt_filter_is_refused(playrunner, typo):
    run = playrunner("review", env={"PLAYRUNNER_LOG": typo}, code=1)
    assert "PLAYRUNNER_LOG must be a level" in run.stderr
