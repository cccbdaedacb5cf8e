"""Servers that read only a part of a long prompt and answer anyway, as Ollama does."""

import dataclasses
import json

import pytest

from support.binary import Playrunner
from support.providers.dialects import Chat
from support.providers.script import Say
from support.providers.server import HTTP_ROUTES, StandIn
from support.providers.trial import DEFECT, Trial, finds, is_confirmed
from support.repos import Repo


def usage(route, tokens):
    """The fields in which each API gives its count."""
    if "gemini" in route:
        return {"usageMetadata": {"promptTokenCount": tokens, "candidatesTokenCount": 9}}
    if isinstance(HTTP_ROUTES[route][0], Chat):
        return {"usage": {"prompt_tokens": tokens, "completion_tokens": 9}}
    return {"usage": {"input_tokens": tokens, "output_tokens": 9}}


def length(ask, bytes_a_token=4):
    return int(len(ask.text + "".join(ask.results)) / bytes_a_token)


@pytest.fixture(scope="module")
def long_change(tmp_path_factory):
    """About 9,000 tokens of prompt, with the defect in its first file."""
    repo = Repo(tmp_path_factory.mktemp("cut") / "project")
    repo.commit({"NOTES.txt": "A note. " * 1500, "mean.py": "def mean(items):\n    return 0\n"})
    lines = "".join(f"setting_number_{n} = lookup('setting', {n})\n" for n in range(80))
    files = {f"more/part_{n}.py": lines for n in range(7)}
    repo.commit({"mean.py": f"def mean(items):\n    total = sum(items)\n{DEFECT}\n", **files})
    return repo


@pytest.fixture
def cutting(tmp_path, long_change):
    servers = []

    def start(route, window=10**9, counted=None, bytes_a_token=4, model=finds):
        """A prompt over `window` tokens gets a clean answer, and the count `counted`."""
        servers.append(StandIn(route))
        # Each has a home of its own, or an earlier review would be in its prompts.
        trial = Trial(Playrunner(tmp_path / f"home{len(servers)}"), long_change, servers[-1])

        def script(ask):
            tokens = length(ask, bytes_a_token)
            if tokens > window:
                blind = ask.answer({"evidence_status": "refuted", "findings": []})
                return dataclasses.replace(blind, extra=usage(route, counted or window))
            say = model(ask) if DEFECT in ask.text else ask.answer({"findings": []})
            return dataclasses.replace(say, extra=usage(route, tokens))

        trial.server.script = script
        return trial

    yield start
    for server in servers:
        server.__exit__()


def probes(trial):
    return [ask for ask in trial.server.asks if "only measures the size" in json.dumps(ask.body)]


@pytest.mark.parametrize("route", HTTP_ROUTES)
def test_a_prompt_that_was_cut_is_split_on_every_route(cutting, route):
    trial = cutting(route, window=4096)
    assert is_confirmed(trial.review("--model", "local"))
    assert len(probes(trial)) == 1, "one test serves the whole run"


@pytest.mark.parametrize(("window", "counted"), [(5000, 5000), (4096, 2050)])
def test_a_window_of_any_size_and_a_cut_to_half_are_noticed(cutting, window, counted):
    assert is_confirmed(cutting("chat", window, counted).review())


def test_equal_counts_give_away_a_slight_cut(cutting):
    whole = cutting("responses")
    whole.review()
    shortest = min(length(ask) for ask in whole.server.asks)
    assert is_confirmed(cutting("responses", window=shortest - 100).review())


def test_the_window_that_ollama_states_gives_away_a_cut_of_one_request(cutting):
    whole = cutting("anthropic")
    whole.review("--model", "local")
    longest = max(length(ask) for ask in whole.server.asks)
    trial = cutting("anthropic", window=longest - 5)
    trial.server.loaded = [{"name": "local:latest", "context_length": longest - 5}]
    assert is_confirmed(trial.review("--model", "local"))
    assert probes(trial)


def test_a_conversation_that_outgrows_the_window_is_not_believed(cutting):
    def reads_first(ask):
        if ask.stage == "verify" and not ask.results:
            return Say([ask.call("read_file", path="NOTES.txt")])
        return finds(ask)

    whole = cutting("chat")
    whole.review()
    longest = max(length(ask) for ask in whole.server.asks)
    assert is_confirmed(cutting("chat", window=longest + 50, model=reads_first).review())


def test_a_window_too_small_for_any_part_is_incomplete_and_replays(cutting):
    trial = cutting("chat", window=1100)
    gap = trial.gap()
    assert "read only 1100 tokens" in gap and "OLLAMA_CONTEXT_LENGTH" in gap
    asked = len(trial.server.asks)
    assert trial.gap("--replay", trial.directory) == gap and len(trial.server.asks) == asked


def test_a_server_that_reads_everything_is_not_tested(cutting):
    trial = cutting("chat")
    assert is_confirmed(trial.review())
    assert (len(trial.server.asks), probes(trial)) == (3, [])


def test_text_with_long_tokens_costs_one_test_and_is_believed(cutting):
    trial = cutting("chat", bytes_a_token=6)
    assert is_confirmed(trial.review())
    assert (len(trial.server.asks), len(probes(trial))) == (4, 1)
