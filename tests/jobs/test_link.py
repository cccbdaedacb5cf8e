"""`playrunner link`."""

from support.binary import BINARY

NAMES = ["ansible-playbook", "ansible-runner", "plai", "plaibook"]


def test_the_aliases_answer_as_their_programs(tmp_path, playrunner):
    playrunner("link", tmp_path / "new/bin")
    assert sorted(path.name for path in (tmp_path / "new/bin").iterdir()) == NAMES
    assert playrunner("--version", program=tmp_path / "new/bin/ansible-runner").stdout == "2.4.3\n"


def test_a_link_to_an_earlier_installation_is_replaced(tmp_path, playrunner):
    (tmp_path / "plai").symlink_to(tmp_path / "gone/playrunner")
    playrunner("link", tmp_path, "--only", "plai")
    assert (tmp_path / "plai").readlink() == BINARY
    assert not (tmp_path / "plaibook").exists()


def test_another_program_is_never_replaced(tmp_path, playrunner):
    directory = tmp_path / "bin"
    directory.mkdir()
    (directory / "ansible-playbook").write_text("the real one")
    assert "directory of its own" in playrunner("link", directory, code=1).stderr
    assert [path.read_text() for path in directory.iterdir()] == ["the real one"]
