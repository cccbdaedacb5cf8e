import pytest

from support.procedure_project import Project


@pytest.fixture
def project(playrunner, tmp_path):
    return Project(playrunner, tmp_path / "project")
