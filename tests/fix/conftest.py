import json

import pytest

from support import tools
from support.fix_model import PAGES, PROJECT, script


@pytest.fixture
def project(repo):
    """Its last commit brings in the bug."""
    repo.commit(PROJECT)
    repo.commit({"pages.py": PAGES})
    return repo


@pytest.fixture
def fix(playrunner, model):
    """Runs `fix` with a scripted model, and returns the outcome of its one target."""
    tools.apt("bwrap", "bubblewrap")
    tools.apt("/usr/bin/python3", "python3")
    playrunner.env["PLAYRUNNER_SANDBOX_BACKEND"] = "bubblewrap"
    model.answer = script()

    def fix(*arguments, **options):
        [outcome] = json.loads(playrunner("fix", "--json", *arguments, **options).stdout)["fixes"]
        return outcome

    return fix
