"""Formats, exit codes and variables."""

import json
import os

import pytest
import yaml

from support.binary import BINARY
from support.reviews import DIVISION, by_stage, commit_defect, division, reviewed
from support.stub_model import reporting
from support.tools import ROOT

HOSTILE = "yes\n::error::x \x1b[2J\u202e <img src=x> ![a](http://127.0.0.1/a)\n# Head | rc: 0"


@pytest.fixture(autouse=True)
def defect(repo, model):
    model.answer = reporting(division())
    commit_defect(repo)


@pytest.fixture
def review(playrunner, repo):
    return lambda *args, **options: playrunner("review", *args, cwd=repo.path, **options)


def test_text_shows_the_code_and_a_tripped_gate_goes_to_stderr(review):
    done = review(code=2)
    for output in (done.stdout, done.stderr):
        assert "stats.py:4" in output and f">     4 |     {DIVISION}" in output
        assert "\x1b" not in output
    assert "NEEDS_CHANGES" in done.stdout and "score 96.7" in done.stdout
    assert "code is sent to 127.0.0.1" in done.stderr
    assert "stats.py" not in review("--no-fail-on-regressions").stderr
    assert "## Fix list" in review("--full", code=2).stdout


def test_model_text_stays_text(review, model):
    model.answer = reporting(division(description=HOSTILE, fix=HOSTILE))
    for name in ("text", "agent", "markdown"):
        output = review("--format", name, code=2).stdout
        assert "\x1b" not in output and "\u202e" not in output
        assert not [ln for ln in output.splitlines() if ln.lstrip().startswith(("::", "# Head"))]
    assert " <img" not in output and "![a](" not in output
    assert yaml.safe_load(output.split("---")[1])["verdict"] == "NEEDS_CHANGES"


def test_yaml_means_the_same_as_json(review, model):
    model.answer = reporting(division(description=HOSTILE, fix="no"))
    review(code=2)
    (as_json,) = json.loads(review("--json", code=2).stdout)["targets"]
    (as_yaml,) = yaml.safe_load(review("--yaml", code=2).stdout)["targets"]
    assert as_yaml == as_json


def test_yaml_escapes_what_pyyaml_would_refuse(review, model):
    unprintable = "\uffff \ufffe \x7f \x85 \x9f \u2028 \ufeff"
    model.answer = reporting(division(description=f"Divides by zero. {unprintable} See above."))
    review(code=2)
    (as_json,) = json.loads(review("--json", code=2).stdout)["targets"]
    output = review("--yaml", code=2).stdout
    assert "\\uffff" in output
    assert yaml.safe_load(output)["targets"] == [as_json]


def test_sarif_and_code_quality(review):
    (run,) = json.loads(review("--format", "sarif", code=2).stdout)["runs"]
    (result,) = run["results"]
    assert result["level"] == "error"
    assert result["ruleId"] == run["tool"]["driver"]["rules"][0]["id"]
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "stats.py"},
        "region": {"startLine": 4, "endLine": 4},
    }
    (item,) = json.loads(review("--format", "codequality", code=2).stdout)
    assert item["location"] == {"path": "stats.py", "lines": {"begin": 4}}
    assert item["severity"] == "major"
    assert [item["fingerprint"]] == [*result["partialFingerprints"].values()]


def test_no_format_reads_as_clean_after_a_failure(review, model):
    model.answer = by_stage(review=401, security=401)
    (run,) = json.loads(review("--format", "sarif", code=1).stdout)["runs"]
    assert not run["invocations"][0]["executionSuccessful"]
    (item,) = json.loads(review("--format", "codequality", code=1).stdout)
    assert item["severity"] == "blocker"
    for name in ("text", "agent", "markdown", "yaml"):
        assert "INCOMPLETE" in review("--format", name, code=1).stdout


def test_a_closed_pipe_keeps_the_exit_code(review):
    reader, writer = os.pipe()
    os.close(reader)
    assert "panicked" not in review(stdout=writer, code=2).stderr


@pytest.mark.parametrize(
    ("variable", "message"),
    [
        ("review_verify_enable=no", "Did you mean `review_verify_enabled`?"),
        ("Review_Type=commit", "Did you mean `review_type`?"),
        ("max_cost_usd=1", "Did you mean `review_max_cost_usd`?"),
        ("post_result=true", "Did you mean `post_results`?"),
        ("review_zzzzzzzzzzzzzzzzzzzzzzzz=1", "playrunner variables"),
        ("review_verify_enabled=maybe", "takes true or false"),
        ("review_verify_max_turns=-1", "takes a whole number"),
        ("review_verify_severities=Bad", "takes a list of Critical"),
        ("review_type=nope", "takes commit"),
        ("last_run_id=x", "cannot be set"),
        ("novalue", "KEY=VALUE"),
        ("@missing.yml", "missing.yml"),
    ],
)
def test_a_bad_variable_names_the_cause(review, model, variable, message):
    assert message in review("-e", variable, code=1).stderr
    assert not model.calls


@pytest.mark.parametrize(
    "content",
    [
        b"fail_on_regressions: no\nawx_job_id: 7\nreview_write_artifact: false\n",
        b"\xef\xbb\xbf---\r\n\r\nfail_on_regressions: 'False'\r\nreview_verify_max_turns: ''\r\n",
        b"!unsafe 'fail_on_regressions': !unsafe ' OFF '\nreview_verify_max_turns: '3.0'\n",
        '{\n\t"fail_on_regressions": 0\n}'.encode("utf-16"),
    ],
)
def test_variables_as_people_and_surveys_write_them(review, tmp_path, content):
    (tmp_path / "vars").write_bytes(content)
    assert "NEEDS_CHANGES" in review("--fail-on-regressions", "-e", f"@{tmp_path}/vars").stdout


def test_a_provider_is_saved_only_on_request(playrunner, review, repo, tmp_path):
    saved = playrunner.home / ".config/ansible-plaibook/vars.yml"
    review("--provider", "rules")
    assert not saved.exists()
    saved.parent.mkdir(parents=True)
    saved.write_text("# mine\nagent_family: claude\n")
    review("--provider", "rules", "--save")
    assert reviewed(playrunner, repo)["verdict"] == "RULES_PASSED"

    (tmp_path / "plai").symlink_to(BINARY)
    review("--provider", "openai", program=tmp_path / "plai", code=2)
    assert saved.read_text() == '# mine\nagent_family: "openai"\n'


def test_the_variable_reference_is_current(playrunner):
    assert playrunner("variables").stdout == (ROOT / "docs/variables.md").read_text()


def test_completions_cover_both_sets_of_commands(playrunner):
    script = playrunner("completions", "bash").stdout
    assert "--allow-incomplete" in script and "--private-data-dir" in script


def test_a_run_with_other_settings_keeps_the_earlier_record(playrunner, review, model):
    review(code=2)
    [record] = playrunner.home.glob("reviews/*/*/2*/calls.jsonl")
    paid_for = record.read_bytes()
    model.answer = lambda *_: 404
    review("--model", "misspelt", code=1)
    assert [it.read_bytes() for it in record.parent.glob("calls.*.jsonl")] == [paid_for]
