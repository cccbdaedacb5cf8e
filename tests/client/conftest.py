import importlib
import os

import pytest

from support import tools
from support.binary import BINARY
from support.runner_jobs import ansible_environment


@pytest.fixture
def client(playrunner, monkeypatch, tmp_path):
    """The Python package from this tree, in the environment that other tests give the binary."""
    environment = {**playrunner.env, **ansible_environment(playrunner, tools.ansible())}
    for name in list(os.environ):
        monkeypatch.delenv(name)
    for name, value in {**environment, "PLAYRUNNER_BINARY": BINARY}.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.syspath_prepend(tools.ROOT / "python")
    monkeypatch.chdir(tmp_path)
    return importlib.import_module("playrunner")
