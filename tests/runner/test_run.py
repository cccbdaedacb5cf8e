"""`run`: its options, its input files and its artifacts."""

import json
import os
import subprocess

import pytest

from support import tools
from support.binary import BINARY
from support.runner_jobs import messages, program


def test_the_alias_prints_the_version_that_scripts_expect(playrunner, tmp_path):
    alias = tmp_path / "ansible-runner"
    alias.symlink_to(BINARY)
    assert playrunner("--version", program=alias).stdout == "2.4.3\n"
    assert playrunner("worker", "--version", program=alias).stdout == "2.4.3\n"
    playrunner(program=alias, code=2)


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        ([], 1, "-p option must be specified"),
        (["-p", "x", "--hosts", "a"], 1, "--hosts option can only be used"),
        (["-p", "x", "--inventory", "absent"], 1, "--inventory"),
        (
            ["-p", "x", "--process-isolation", "--process-isolation-executable=no"],
            1,
            "Unable to find",
        ),
        (["-p", "x", "-i", "../../out"], 1, "outside"),
        (["-r", "x", "--role-vars", "word"], 1, "name=value"),
        (["-p", "x", "-m", "ping"], 2, "cannot be used with"),
    ],
)
def test_a_wrong_command_line(playrunner, job, arguments, code, message):
    assert message in playrunner("run", job.path, *arguments, code=code).stderr


@pytest.mark.parametrize(("script", "rc"), [("exit 3", 3), ("kill -9 $$", 137)])
def test_a_failure_has_a_number(playrunner, job, script, rc):
    playrunner("run", *job.script(script), code=rc)
    assert job.outcome() == ("failed", rc)


@pytest.mark.parametrize("files", [{}, {"env/ssh_key": "key"}])
def test_a_missing_program_or_agent_is_127(playrunner, job, files):
    for name, content in files.items():
        job.write(name, content)
    done = playrunner("run", job.path, "-i", 1, "-p", "x", env={"PATH": job.path}, code=127)
    assert ("ssh-agent" if files else "ansible-playbook") in done.stdout
    assert job.outcome() == ("failed", 127)
    assert not (job.artifacts / "ssh_key_data").exists()


def test_flags_affect_only_their_own_run(playrunner, job):
    echo = job.script('echo "[$*]"')
    assert "[--tags restart]" in playrunner("run", *echo, "--cmdl", "--tags restart").stdout
    assert "[]" in playrunner("run", *echo).stdout


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_as_people_save_them_mean_what_they_do_to_the_stock_runner(playrunner, job, encoding):
    files = {
        "env/envvars": "A: yes\r\nB: ~\r\nC: 0644\r\nD: [1, it's, {e: 1.0}]\r\nE: é\r\nF: 'no'\r\n",
        "env/cmdline": r"""-e 'a b' "c\$ \"d\"" #e ''""" + "\r\n",
        "env/settings": "suppress_output_file: off\r\nsuppress_ansible_output: yes\r\nother: 1\r\n",
        "env/passwords": "",
        "env/extravars": "# nothing\r\n",
    }
    arguments = [*job.script("echo hello"), "--limit", "a", "-vv", "--forks", 3]
    seen = []
    for runner, saved_as in (("stock", "utf-8"), ("ours", encoding)):
        for name, text in files.items():
            job.write(name, text.encode(saved_as))
        assert playrunner("run", *arguments, program=program(runner)).stdout == ""
        seen.append(
            {**json.loads(job.read("command")), "stdout": (job.artifacts / "stdout").read_bytes()}
        )
        del seen[-1]["env"]["ANSIBLE_CALLBACK_PLUGINS"]
    assert seen[0] == seen[1]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("env/settings", "job_timeout: [", "env/settings"),
        ("env/settings", "job_timeout: soon", "job_timeout"),
        ("env/envvars", "A=1", "env/envvars must hold a mapping"),
        ("env/envvars", "A=B: 1", "A=B"),
        ("env/passwords", "'(': x", "not a regular expression"),
        ("env/cmdline", "-e 'a", "env/cmdline"),
        ("args", "\n", "args file is empty"),
    ],
)
def test_an_unusable_file_is_named_and_nothing_runs(playrunner, job, name, content, message):
    job.write(name, content)
    assert message in playrunner("run", *job.script("touch ran"), code=1).stderr
    assert not (job.path / "project/ran").exists()
    assert job.outcome() == ("error", 1)


def test_a_setting_outranks_the_quiet_flag_and_a_directory_is_no_args_file(playrunner, job):
    job.write("env/settings", "suppress_ansible_output: no")
    job.write("args/notes", "")
    assert playrunner("run", *job.script("echo hello"), "-q").stdout == "hello\n"


def test_an_args_file_replaces_the_command(playrunner, job):
    job.write("args", "sh -c 'test -t 1 && printf \"a\\n\\377b\"'\n")
    lines = playrunner("run", job.path, "-i", 1, "-p", "x", "--json").stdout.splitlines()
    assert [json.loads(line) for line in lines] == job.events()
    assert [(e["stdout"], e["start_line"], e["end_line"]) for e in job.events()] == [
        ("a", 0, 1),
        ("\ufffdb", 1, 1),
    ]


def test_a_long_prompt_is_answered(playrunner, job):
    job.write("env/passwords", json.dumps({r"Enter passphrase for .*:\s*?$": 1234}))
    script = f'printf "Enter passphrase for {"/path" * 40}: "; read answer; test "$answer" = 1234'
    assert "1234" not in playrunner("run", *job.script(script)).stdout


def test_a_key_saved_with_crlf_reaches_the_agent_and_no_file(playrunner, job, ssh_key):
    job.write("env/ssh_key", ssh_key.read_text().strip().replace("\n", "\r\n"))
    job.write("env/passwords", "'Enter passphrase.*: ': open sesame")
    done = playrunner("run", *job.script('ssh-add -l; ls "$AWX_ISOLATED_DATA_DIR"'))
    assert "job-key (ED25519)" in done.stdout
    assert "ssh_key_data" not in done.stdout.partition("(ED25519)")[2]


def test_rotation_keeps_the_newest_directories(playrunner, job):
    for age, name in enumerate("abc"):
        os.utime(job.write(f"artifacts/{name}/rc", "0").parent, (1000 - age, 1000 - age))
    job.write("artifacts/notes", "kept")
    playrunner("run", *job.script("true"), "--rotate-artifacts", 2)
    assert sorted(os.listdir(job.path / "artifacts")) == ["1", "a", "notes"]


def test_a_directory_isolation_path_is_not_deleted(playrunner, job, tmp_path):
    precious = job.write("../base/precious", "")
    playrunner("run", *job.script("true"), "--directory-isolation-base-path", tmp_path / "base")
    assert precious.exists()


def test_large_output_and_many_erase_sequences_arrive_whole(playrunner, job):
    script = r"seq 3000; yes | head -300000 | sed 's/y/\x1b[Kx/' | tr -d '\n'; echo; echo end"
    lines = playrunner("run", *job.script(script)).stdout.splitlines()
    assert lines == [*map(str, range(1, 3001)), "\x1b[Kx" * 300000, "end"]


def test_a_job_outlives_the_reader_of_its_output(playrunner, job):
    with playrunner.start("run", *job.script("seq 500")) as runner:
        runner.stdout.close()
        assert "cannot write to stdout" in runner.stderr.read()
    assert (job.outcome(), len(job.events())) == (("successful", 0), 500)


def test_a_full_disk_ends_the_job_and_is_named(playrunner, job):
    full = ["--dev-bind", "/", "/", "--size", 65536, "--tmpfs", job.path / "artifacts", BINARY]
    (job.path / "artifacts").mkdir()
    bwrap = tools.apt("bwrap", "bubblewrap")
    done = playrunner(*full, "run", *job.script("yes"), "-q", program=bwrap, code=1)
    assert "No space left on device" in done.stderr


def test_the_debug_log_holds_no_value(playrunner, job, tmp_path):
    options = ["--debug", "--logfile", tmp_path / "log", "--cmdline", "-e token=hunter2"]
    playrunner("run", *job.script("true"), *options)
    log = (tmp_path / "log").read_text()
    assert "status: successful" in log and "hunter2" not in log


def test_plain_cached_facts_are_seen_and_kept_up_to_date(playrunner, job, ansible):
    for host in ("one", "other"):
        os.utime(job.write(f"artifacts/1/fact_cache/{host}", '{"var2": "world"}'))
    before = (job.artifacts / "fact_cache/other").stat().st_mtime_ns
    tasks = [{"set_fact": {"greeting": "hello {{ var2 }}", "literal": "text", "cacheable": True}}]
    playrunner("run", *job.playbook(tasks), env={"ANSIBLE_STDOUT_CALLBACK": "agent"})
    facts = json.loads(job.read("fact_cache/one"))
    assert facts == {"var2": "world", "greeting": "hello world", "literal": "text"}
    assert (job.artifacts / "fact_cache/other").stat().st_mtime_ns == before
    assert not (job.artifacts / "fact_cache/s1_other").exists()


def test_the_agent_format_changes_only_the_console(playrunner, job, ansible):
    tasks = [{"name": "Break", "fail": {"msg": "broken"}}]
    shown = playrunner("run", *job.playbook(tasks), "--format", "agent", code=2).stdout
    assert "TASK | Break\nfailed | one | msg: broken" in shown and "***" not in shown
    assert f"LOG | {job.artifacts}/details.jsonl" in shown
    assert "TASK [Break] ***" in job.read("stdout")


def test_the_agent_format_keeps_this_jobs_failures_whole_and_names_a_timeout(
    playrunner, job, ansible
):
    job.write("artifacts/1/details.jsonl", "an earlier job's\n")
    playrunner("run", *job.playbook([{"raw": "seq 200000; false"}]), "--format=agent", code=2)
    assert len(json.loads(job.read("details.jsonl"))["result"]["stdout"].split()) == 200000
    job.write("env/settings", "job_timeout: 1")
    stopped = playrunner("run", *job.script("sleep 60"), "--format=agent", code=254)
    assert stopped.stdout == "STOPPED | timeout\n"


def test_a_large_result_is_shown_whole_and_left_out_of_its_event(playrunner, job, ansible):
    tasks = [{"debug": {"msg": "{{ range(20000) | list }}"}}]
    done = playrunner("run", *job.playbook(tasks), env={"MAX_EVENT_RES": 1000})
    assert "19999" in done.stdout and "PLAY RECAP" in done.stdout
    assert [e["event_data"]["res"] for e in job.events() if e["event"] == "runner_on_ok"] == [{}]


def test_the_stock_callbacks_partial_files_are_read(playrunner, job, ansible):
    find = "import ansible_runner.utils as u; print(u.get_callback_dir())"
    library = subprocess.check_output([tools.ansible() / "python", "-c", find], text=True).strip()
    playrunner("run", *job.playbook([{"debug": {}}]), env={"AWX_LIB_DIRECTORY": library})
    (result,) = [event["event_data"] for event in job.events() if event["event"] == "runner_on_ok"]
    assert result["host"] == "one" and "playrunner" not in result


@pytest.mark.parametrize("name", ["envvars", "settings", "extravars", "passwords", "cmdline"])
def test_a_file_that_is_not_text_is_an_error_that_names_the_place(playrunner, job, name):
    job.write(f"env/{name}", "CITY: Köln\n".encode("latin-1"))
    errors = playrunner("run", *job.script("true"), code=1).stderr
    assert f"env/{name}: line 1, column 8: not valid text" in errors


def test_the_starting_status_names_the_variables_that_a_task_finds(playrunner, job, ansible):
    stream = playrunner("transmit", *job.playbook([{"command": "env"}]), text=False).stdout
    starting, *rest = messages(playrunner("worker", input=stream, text=False).stdout)
    [result] = [it["event_data"]["res"] for it in rest if it.get("event") == "runner_on_ok"]
    found = {line.partition("=")[0] for line in result["stdout_lines"]}
    # The shell around a module sets PWD.
    assert found - {"PWD"} == set(starting["env"])


def test_with_no_arguments_the_help_is_on_stdout(playrunner, tmp_path):
    playrunner("link", tmp_path / "bin", "--only", "ansible-runner")
    assert "transmit" in playrunner(program=tmp_path / "bin/ansible-runner", code=2).stdout
