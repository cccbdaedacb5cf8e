"""Endpoints, credentials, proxies, private authorities and retries."""

import json
import socket
import ssl
import subprocess
import threading

import pytest

from support import tools
from support.binary import DEADLINE
from support.providers import credentials
from support.providers.credentials import KEY
from support.providers.script import Fault
from support.providers.server import StandIn
from support.providers.trial import finds, is_confirmed


def test_a_variable_cannot_redirect_the_environment_s_key(through):
    trial = through("chat")
    with StandIn("chat") as other:
        assert is_confirmed(trial.review(openai_base_url=f"{other.url}/v1"))
        assert not other.asks
    assert "`openai_base_url` is ignored" in trial.output


def test_the_output_says_where_code_is_sent(through):
    trial = through("anthropic")
    done = trial.playrunner("review", "--repo", trial.repo, code=2)
    assert f"127.0.0.1:{trial.server.server_port}" in done.stderr


def test_a_proxy_is_used_unless_the_host_is_excepted(through):
    trial = through("chat")
    with StandIn("chat") as proxy:
        proxy.script = finds
        trial.review("--model", "one", env={"HTTP_PROXY": proxy.url})
        assert (len(proxy.asks), len(trial.server.asks)) == (3, 0)
        trial.review("--model", "two", env={"HTTP_PROXY": proxy.url, "NO_PROXY": "127.0.0.1"})
        assert (len(proxy.asks), len(trial.server.asks)) == (3, 3)


def test_a_private_authority_is_trusted_only_when_named(through, tmp_path):
    def issue(name, *options):
        new_key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
        files = ["-keyout", f"{name}.key", "-out", f"{name}.pem", "-subj", f"/CN={name}"]
        command = [tools.apt("openssl"), "req", "-x509", *new_key, *files, *options]
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)

    issue("ca")
    leaf = ["-addext", "subjectAltName=IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE"]
    issue("server", "-CA", "ca.pem", "-CAkey", "ca.key", *leaf)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "server.pem", tmp_path / "server.key")
    trial = through("anthropic", tls=tls)
    assert "SSL_CERT_FILE" in trial.gap()
    assert is_confirmed(trial.review(env={"SSL_CERT_FILE": tmp_path / "ca.pem"}))


def test_a_server_error_is_retried_as_often_as_allowed(through):
    trial = through("chat")
    trial.server.script = lambda ask: Fault("server") if ask.stage == "review" else finds(ask)
    assert "HTTP 500" in trial.gap(review_model_retries=1)
    assert len(trial.server.stage("review")) == 2


def test_a_rate_limit_holds_back_calls_that_did_not_meet_it(through):
    trial = through("chat")
    asks = trial.server.asks
    trial.server.script = lambda ask: Fault("rate", wait=0.5) if len(asks) == 1 else finds(ask)
    trial.review(code=None, review_model_concurrency=1, review_model_retries=0)
    assert asks[1].stage != asks[0].stage and asks[1].arrived - asks[0].arrived >= 0.5


def test_calls_in_flight_reach_the_limit_and_never_pass_it(through):
    trial, pairs, answered, in_flight = through("chat"), threading.Barrier(2), [], []

    def script(ask):
        in_flight.append(len(trial.server.asks) - len(answered))
        pairs.wait(timeout=DEADLINE)
        answered.append(ask)
        return ask.answer({"findings": []})

    trial.server.script = script
    trial.review(code=0, review_passes=3, review_model_concurrency=2)
    assert (len(in_flight), max(in_flight)) == (6, 2)


def test_a_wait_of_hours_is_not_sat_out(through):
    trial = through("chat")
    trial.server.script = lambda _: Fault("rate", wait=7200)
    assert "a wait of 7200 s" in trial.gap()


def test_a_silent_server_times_out(through):
    trial, over = through("chat"), threading.Event()
    trial.server.script = lambda ask: over.wait() and finds(ask)
    assert "review_model_timeout" in trial.gap(review_model_timeout=0.2, review_model_retries=0)
    over.set()


def test_a_server_that_is_not_running_is_named(through):
    trial = through("chat")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        gap = trial.gap(env={"OPENAI_BASE_URL": f"http://{address}/v1"}, review_model_retries=0)
    assert address in gap and "refused" in gap


def test_a_key_and_a_url_as_people_paste_them(through):
    trial = through("anthropic")
    pasted = {"ANTHROPIC_API_KEY": f" {KEY}\r\n", "ANTHROPIC_BASE_URL": f"{trial.server.url}/v1/"}
    assert is_confirmed(trial.review(env=pasted))


def test_one_google_token_serves_a_whole_review(through):
    trial = through("gemini-vertex")
    trial.review()
    assert trial.server.tokens_issued == 1


def test_gcloud_s_user_credentials_work_from_any_path(through, tmp_path):
    trial = through("claude-vertex")
    user = {"type": "authorized_user", "token_uri": f"{trial.server.url}/token"}
    (tmp_path / "adc.json").write_text(json.dumps({**user, **credentials.GOOGLE_USER}))
    assert is_confirmed(trial.review(env={"GOOGLE_APPLICATION_CREDENTIALS": tmp_path / "adc.json"}))


def test_a_google_key_file_that_is_no_key_is_named(through, tmp_path):
    trial = through("claude-vertex")
    (tmp_path / "user.json").write_text('{"type": "external_account"}')
    gap = trial.gap(env={"GOOGLE_APPLICATION_CREDENTIALS": tmp_path / "user.json"})
    assert "user.json is neither a service account's key" in gap


def test_bedrock_takes_a_bearer_key(through):
    keys = {"AWS_BEARER_TOKEN_BEDROCK": KEY, "AWS_SECRET_ACCESS_KEY": "wrong"}
    assert is_confirmed(through("bedrock").review(env=keys))


def test_bedrock_signs_with_a_profile_s_keys_for_a_model_named_by_arn(through):
    trial = through("bedrock")
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"):
        del trial.playrunner.env[name]
    keys = {
        "Version": 1,
        "AccessKeyId": credentials.AWS_ID,
        "SecretAccessKey": credentials.AWS_SECRET,
        "SessionToken": credentials.AWS_SESSION,
    }
    aws = trial.playrunner.home / ".aws"
    aws.mkdir()
    (aws / "keys.json").write_text(json.dumps(keys))
    (aws / "config").write_text(f"[profile review]\ncredential_process = cat {aws}/keys.json\n")
    arn = "arn:aws:bedrock:eu-west-1:1:inference-profile/eu.anthropic.claude-opus-4-6-v1"
    summary = trial.review("--model", arn, env={"AWS_PROFILE": "review"})
    assert is_confirmed(summary) and summary["usage"]["cost_usd"] > 0
    assert trial.server.asks[0].model == arn


def test_bedrock_fetches_a_container_role_s_keys_once(through):
    trial = through("bedrock")
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"):
        del trial.playrunner.env[name]
    role = {"AWS_CONTAINER_CREDENTIALS_FULL_URI": f"{trial.server.url}/role"}
    assert is_confirmed(trial.review(env=role))
    assert trial.server.tokens_issued == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--provider", "ollama"], "`openai` with OPENAI_BASE_URL"),
        (["--provider", "claude"], "Set ANTHROPIC_API_KEY"),
        (["--provider", "azure"], "AZURE_OPENAI_ENDPOINT"),
        (["-e", "claude_provider=bedrock"], "Set AWS_REGION"),
        (["-e", "gemini_backend=vertex"], "Set GOOGLE_CLOUD_PROJECT"),
        (["--model", "any"], "no model is configured"),
        (["-e", "openai_base_url=localhost:11434/v1"], "starts with http://"),
    ],
)
def test_a_route_that_lacks_a_setting_says_which(playrunner, defective, arguments, message):
    assert message in playrunner("review", "--repo", defective, *arguments, code=1).stderr


@pytest.mark.parametrize(
    ("variable", "message"),
    [
        ("review_max_cost_usd=1", "the price of local is unknown"),
        ("agent_pricing={local: {input: 1}}", "the entry for local: unknown field `input`"),
        ("agent_pricing={a: {input_per_million: -1, output_per_million: '2'}}", "negative"),
        ("review_model_profiles={local: {answer: json}}", "`forced`, `auto`, `schema`"),
        ("review_context_window=32", "counted in tokens"),
        ("review_model_concurrency=0", "must be 1 or more"),
    ],
)
def test_a_bad_value_is_refused_before_any_call(through, variable, message):
    trial = through("chat")
    arguments = ["--repo", trial.repo, "--model", "local", "-e", variable]
    assert message in trial.playrunner("review", *arguments, code=1).stderr
    assert not trial.server.asks
