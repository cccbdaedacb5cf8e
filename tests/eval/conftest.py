import json

import pytest

from support.eval_cases import write_cases


@pytest.fixture
def project(repo):
    repo.commit({"README": "A project.\n"})
    return repo


@pytest.fixture
def evaluate(playrunner, tmp_path):
    """Writes the cases, if it is given any, and gives the JSON report."""

    def run(cases=None, *args, **options):
        path = tmp_path / "cases.jsonl"
        if cases:
            write_cases(path, cases)
        return json.loads(playrunner("eval", path, "--format", "json", *args, **options).stdout)

    return run
