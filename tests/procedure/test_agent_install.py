"""`agent install` keeps what the user wrote, and `uninstall` gives it back exactly."""

import configparser
import json
import tomllib

import pytest

VARIABLE, CALLBACK = "ANSIBLE_STDOUT_CALLBACK", "playrunner_agent"
CLAUDE, CODEX = ".claude/settings.json", ".codex/config.toml"
OWN = {
    CLAUDE: '{\n\t"model":  "opus",\n\t"env": {"KEY": "hush"}\n}',
    CODEX: '# mine\nmodel = "x"  # why\n\n[shell_environment_policy]\ninherit = "all"\n',
    ".gemini/.env": "# mine\nKEY=hush",
    ".bashrc": "# mine\nalias a=b\n",
    ".ansible.cfg": "# mine\n[defaults]\n  forks = 9 ; why\n[ssh_connection]\npipelining=True\n",
}
ALREADY_SET = {
    CLAUDE: f'{{"env": {{"{VARIABLE}": "yaml"}}}}',
    CODEX: f'shell_environment_policy = {{ set = {{ {VARIABLE} = "yaml" }} }}\n',
    ".ansible.cfg": "[defaults]\nstdout_callback: yaml\n",
}
WINDOWS = {name: "\ufeff" + text.replace("\n", "\r\n") for name, text in OWN.items()}


def write(home, files):
    for name, text in files.items():
        (home / name).parent.mkdir(exist_ok=True)
        (home / name).write_bytes(text.encode())


def snapshot(home):
    return {p: (p.lstat().st_mode, p.is_file() and p.read_bytes()) for p in home.rglob("*")}


def settings(home):
    def read(name):
        return (home / name).read_text("utf-8-sig")

    ini = configparser.ConfigParser(inline_comment_prefixes=";")
    ini.read_string(read(".ansible.cfg"))
    return [
        json.loads(read(CLAUDE))["env"].get(VARIABLE),
        tomllib.loads(read(CODEX))["shell_environment_policy"].get("set", {}).get(VARIABLE),
        ini["defaults"].get("stdout_callback"),
    ]


@pytest.mark.parametrize(
    "files", [{}, OWN, ALREADY_SET, WINDOWS], ids=["none", "own", "set", "crlf"]
)
def test_edits_are_previewed_kept_small_and_undone_exactly(playrunner, files):
    home = playrunner.home
    write(home, files)
    before = snapshot(home)
    preview = playrunner("agent", "install", "--all", "--dry-run").stdout
    assert f"+ export {VARIABLE}={CALLBACK}" in preview and snapshot(home) == before

    playrunner("agent", "install", "--all")
    assert settings(home) == [CALLBACK] * 3
    assert f"{VARIABLE}={CALLBACK}" in (home / ".gemini/.env").read_text().splitlines()[-1]
    for name in files if files is not ALREADY_SET else []:
        kept = iter((home / name).read_bytes().decode())
        assert all(character in kept for character in files[name]), "only additions"
    assert playrunner("agent", "update").stdout == "nothing to change\n"

    playrunner("agent", "uninstall")
    assert snapshot(home) == before


@pytest.mark.parametrize(
    ("files", "value"), [(OWN, None), (ALREADY_SET, "yaml")], ids=["own", "set"]
)
def test_later_edits_survive_an_uninstall(playrunner, files, value):
    home = playrunner.home
    write(home, files)
    playrunner("agent", "install", "--all")
    (home / CLAUDE).write_text(json.dumps({**json.loads((home / CLAUDE).read_text()), "later": 1}))
    for name in (CODEX, ".bashrc", ".ansible.cfg"):
        (home / name).write_text((home / name).read_text() + "# later\n")
    playrunner("agent", "uninstall")
    assert settings(home) == [value] * 3
    for name in (CLAUDE, CODEX, ".bashrc", ".ansible.cfg"):
        assert "later" in (home / name).read_text() and CALLBACK not in (home / name).read_text()


def test_only_agents_that_are_here_are_set_up_and_links_stay_links(playrunner):
    home = playrunner.home
    write(home, {"dotfiles/claude.json": "{}", ".claude/other": ""})
    (home / CLAUDE).symlink_to("../dotfiles/claude.json")
    playrunner("agent", "install")
    assert (home / CLAUDE).is_symlink() and CALLBACK in (home / "dotfiles/claude.json").read_text()
    assert not any((home / name).exists() for name in (CODEX, ".bashrc", ".ansible.cfg"))
    assert playrunner("agent", "env").stdout == f"export {VARIABLE}={CALLBACK}\n"


@pytest.mark.parametrize(
    ("name", "text"), [(CLAUDE, '{"a": hush}'), (CLAUDE, "[]"), (CODEX, "a = hush")]
)
def test_one_broken_file_leaves_everything_as_it_was(playrunner, name, text):
    write(playrunner.home, {**OWN, name: text})
    before = snapshot(playrunner.home)
    error = playrunner("agent", "install", "--all", code=1).stderr
    assert name in error and "hush" not in error
    assert snapshot(playrunner.home) == before
