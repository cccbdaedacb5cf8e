import re
from pathlib import Path

import pytest

from support import repos

EXPECTED = Path(__file__).parent / "expected"
VARYING = [
    # Said only when a stage is slow.
    (r"(?m)^working on .*\n", ""),
    (r"127\.0\.0\.1:\d+", "HOST"),
    (r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|\+00:00)?)?", "DATE"),
    (r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", "UUID"),
    (r'("?(cache_key|host)"?: )"[^"]*"', r'\1"MASKED"'),
    (r'("?(\w*seconds|duration|pid)"?: )[\d.e-]+', r"\g<1>0"),
    (r'("phase_durations_seconds": \{)[^}]*', r"\1"),
    (r"(?m)^( *phase_durations_seconds:)(\n *\w+: [\d.e-]+)*", r"\1"),
    (r"\b\d+(\.\d+)? ?m?s\b", "TIME"),
    (r"(playrunner:state )\S+", r"\1SEALED"),
    (r"(comment-|note_)\d+", r"\1ID"),
    (r"(/sweeps/[\w-]+-)\w+", r"\1DIGEST"),
    (r"(/eval/cases-)\w+", r"\1DIGEST"),
]


@pytest.fixture(autouse=True)
def same_commits(monkeypatch):
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setitem(repos.IDENTITY, f"GIT_{role}_DATE", "1700000000 +0000")


@pytest.fixture
def snapshot(request, tmp_path, playrunner):
    """Compares text with the file of that name, after masking what varies from run to run."""

    def snapshot(name, text):
        text = text.replace("&#x2f;", "/").replace(str(tmp_path), "TMP")
        for run in playrunner.home.glob(".cache/ansible-plaibook/last_run.*.json"):
            text = text.replace(run.name.split(".")[1], "RUN")
        for pattern, replacement in VARYING:
            text = re.sub(pattern, replacement, text)
        path = EXPECTED / name
        if request.config.getoption("--update-snapshots"):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        assert text == path.read_text(), "if this is meant, pass --update-snapshots"

    return snapshot
