import pytest

from support.accelerated import Trial
from support.ssh_host import Host


@pytest.fixture
def host(tmp_path):
    return Host(tmp_path / "host", "--tmpfs=/mnt/small:size=64k,mode=1777")


@pytest.fixture
def trial(playrunner, host, tmp_path):
    return Trial(playrunner, host, tmp_path / "job")
