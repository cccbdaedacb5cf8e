"""As `ansible-playbook`: which launches run natively, and that Ansible gives the same results."""

import json
import os
import signal

import pytest

from support import tools
from support.binary import BINARY, wait_until
from support.jobs_controller import (
    COLLECTIONS,
    DEFECT,
    ORDINARY,
    REVIEW,
    STAGES,
    Job,
    commit_a_defect,
    inventory_script,
    write_files,
)
from support.stub_model import reporting

# Stands where the real program would, for the tests that only ask who gets the launch.
WITNESS = '#!/bin/sh\nprintf "%s\\n" real "$PPID" "$@"; exit 7\n'
NOTES = "review_extra_notes"
ARTIFACTS = "AWX_ISOLATED_DATA_DIR"


def with_vars(text):
    return REVIEW.replace("  tasks:", f"  vars: {text}\n  tasks:")


def with_arguments(text):
    return f"{REVIEW.rstrip()} {text}\n"


@pytest.fixture
def project(tmp_path, playrunner, repo, model):
    """A directory with review.yml, whose saved variables review a commit."""
    variables = {**commit_a_defect(repo, model), "fail_on_regressions": False}
    write_files(playrunner.home, {".config/ansible-plaibook/vars.yml": json.dumps(variables)})
    write_files(tmp_path, {"site/review.yml": REVIEW, "witness/ansible-playbook": WITNESS})
    playrunner("link", tmp_path / "aliases")
    playrunner.env["ANSIBLE_COLLECTIONS_PATH"] = str(COLLECTIONS)
    return tmp_path / "site"


@pytest.fixture
def alias(tmp_path, playrunner, project):
    """Runs the alias, with the directories `behind` next on PATH."""

    def alias(*args, files=None, behind=(tmp_path / "witness",), env=None, **options):
        write_files(project, files or {})
        path = ":".join(map(str, [tmp_path / "aliases", *behind, playrunner.env["PATH"]]))
        program = tmp_path / "aliases/ansible-playbook"
        env = {"PATH": path, **(env or {})}
        return playrunner(*args, program=program, cwd=project, env=env, **options)

    return alias


@pytest.fixture
def ansible(playrunner, project):
    """Runs the real program, which finds the binary on PATH."""

    def ansible(*args, files=None, binary=True, **options):
        write_files(project, files or {})
        path = [tools.ansible(), *([BINARY.parent] if binary else []), "/usr/bin:/bin"]
        env = {"PATH": ":".join(map(str, path))}
        program = tools.ansible() / "ansible-playbook"
        return playrunner(*args, program=program, cwd=project, env=env, **options)

    return ansible


NATIVE = {
    "pairs": (["-e", f"a=1 {NOTES}='the winner'"], {}),
    "json": ([f'--extra-vars={{"{NOTES}": "the winner"}}'], {}),
    "the last -e": (["-e", f"{NOTES}=loser", f"-e{NOTES}='the winner'"], {}),
    "file with BOM and CRLF": (["-e", "@v.yml"], {"v.yml": f"\ufeff{NOTES}: the winner\r\n"}),
    "play vars": ([], {"review.yml": with_vars(f"{{{NOTES}: the winner, x: '{{{{ y }}}}'}}")}),
    "-e over a template": (
        ["-e", f"{NOTES}='the winner'"],
        {"review.yml": with_vars(f"{{{NOTES}: '{{{{ loser }}}}'}}")},
    ),
    "an argument over -e": (
        ["-e", f"{NOTES}=loser"],
        {"review.yml": with_arguments(f"{{{NOTES}: the winner}}")},
    ),
    "an import": (
        ["-l", "localhost", "-i", "localhost,", "-c", "local"],
        {
            "review.yml": "- import_playbook: playrunner.core.review\n"
            f"  vars: {{{NOTES}: the winner}}\n"
        },
    ),
}
FROM_THE_INVENTORY = {
    "an AWX script": (
        ["-i", "hosts"],
        {"hosts": inventory_script({"web": {NOTES: "loser"}}, {NOTES: "the winner"})},
    ),
    "any other script": (
        ["-i", "hosts"],
        {
            "hosts": "#!/bin/sh\ncat listing\n",
            "listing": json.dumps({"all": {"vars": {NOTES: "the winner"}}}),
        },
    ),
    "a script that is asked about each host": (
        ["-i", "hosts"],
        {
            "hosts": '#!/bin/sh\ncat "listing$1"\n',
            "listing--list": json.dumps({"local": ["localhost"]}),
            "listing--host": json.dumps({NOTES: "the winner"}),
        },
    ),
    "host_vars over group_vars": (
        [],
        {"group_vars/all": f"{NOTES}: loser", "host_vars/localhost.yml": f"{NOTES}: the winner"},
    ),
    "ansible.cfg": (
        [],
        {
            "ansible.cfg": "[defaults]\ninventory = inv/hosts\n[inventory]\nexport = yes\n",
            "inv/hosts": "[local]\nlocalhost\n",
            "inv/group_vars/local.yml": f"{NOTES}: the winner",
        },
    ),
}
CASES = {**NATIVE, **FROM_THE_INVENTORY}


def assert_the_winner_was_sent(model):
    assert "the winner" in model.prompt("review")
    assert "loser" not in model.prompt("review")


@pytest.mark.parametrize("case", CASES)
def test_a_variable_reaches_a_native_review(tmp_path, alias, model, case):
    arguments, files = CASES[case]
    behind = [tmp_path / "witness", *([tools.ansible()] if case in FROM_THE_INVENTORY else [])]
    done = alias(*arguments, "review.yml", files=files, behind=behind)
    assert_the_winner_was_sent(model)
    assert "lenses] ***" in done.stdout and DEFECT["description"] in done.stdout
    assert "\x1b" not in done.stdout and done.stderr == ""


@pytest.mark.exhaustive
@pytest.mark.parametrize("case", CASES)
def test_ansible_resolves_that_variable_the_same_way(ansible, model, case):
    arguments, files = CASES[case]
    ansible(*arguments, "review.yml", files=files)
    assert_the_winner_was_sent(model)


@pytest.mark.parametrize(
    "files",
    [
        {"inv": inventory_script({"web": {"port": 80}}), "group_vars/all.yml": "a: '{{ b }}'"},
        {"inv/hosts": """#!/bin/sh\necho '{"all": ["web"], "_meta": {"hostvars": {}}}'\n"""},
        {"inv": """#!/bin/sh\necho '{"all": {"hosts": ["web"]}}'\n"""},
        {},
    ],
    ids=["AWX's script", "another script", "one without _meta", "a missing one"],
)
def test_an_inventory_that_says_nothing_of_reviews_needs_no_ansible(alias, files):
    shown = alias("-i", "inv", "review.yml", files=files).stdout
    assert "NEEDS_CHANGES" in shown and ("inv does not exist" in shown) == (not files)


def test_runner_in_a_path_is_the_private_data_directory(alias, project, model):
    files, env = {"env/v": f"{NOTES}: the winner"}, {ARTIFACTS: project / "artifacts/1"}
    alias("-e", "@/runner/env/v", "review.yml", files=files, env=env)
    assert_the_winner_was_sent(model)


def test_the_collections_playbook_runs_by_name(alias):
    assert "NEEDS_CHANGES" in alias("playrunner.core.review").stdout


FOR_ANSIBLE = {
    "another playbook of the same name": ([], {"review.yml": ORDINARY}),
    "a second task": ([], {"review.yml": REVIEW + "    - ansible.builtin.ping:\n"}),
    "broken YAML": ([], {"review.yml": REVIEW + "  - ]"}),
    "a template": (["-e", f'{{"{NOTES}": "{{{{ a }}}}"}}'], {}),
    "a vault value": (["-e", "@v.yml"], {"v.yml": f"{NOTES}: !vault |\n  $ANSIBLE_VAULT;1.1\n"}),
    "a vault file": (["-e", "@v.yml"], {"v.yml": "$ANSIBLE_VAULT;1.1;AES256\n6162\n"}),
    "vaulted group_vars": ([], {"group_vars/all": "$ANSIBLE_VAULT;1.1;AES256\n6162\n"}),
    "a missing file": (["-e", "@missing.yml"], {}),
    "a missing inventory that is demanded": (
        ["-i", "missing"],
        {"ansible.cfg": "[inventory]\nunparsed_is_failed = yes\n"},
    ),
    "a limit that may match": (["--limit", "all"], {}),
    "tags in ansible.cfg": ([], {"ansible.cfg": "[tags]\nrun = deploy\n"}),
    "--syntax-check": (["--syntax-check"], {}),
    "a vault prompt": (["--ask-vault-pass"], {}),
}


@pytest.mark.parametrize("case", FOR_ANSIBLE)
def test_anything_else_becomes_the_real_program(alias, model, case):
    arguments, files = FOR_ANSIBLE[case]
    done = alias(*arguments, "review.yml", files=files, code=7)
    real, parent, *passed = done.stdout.splitlines()
    assert (real, int(parent), passed) == ("real", os.getpid(), [*arguments, "review.yml"])
    assert not model.calls


def test_without_the_real_program_it_says_what_to_install(tmp_path, alias, playrunner):
    playrunner("link", tmp_path / "again")
    playrunner.env["PATH"] = str(tmp_path / "again")
    assert "Install ansible-core" in alias("--version", behind=[], code=127).stderr


def test_an_unknown_argument_of_the_task_is_refused(alias, model):
    done = alias("review.yml", files={"review.yml": with_arguments("{targets: a}")}, code=2)
    assert "unknown argument, `targets`" in done.stdout
    assert not model.calls


def stock_worker(playrunner, job, *path):
    env = {**playrunner.env, "PATH": ":".join(map(str, [*path, playrunner.env["PATH"]]))}
    runner = job.directory.with_name(job.directory.name + "-runner")
    return job.run(
        [tools.ansible() / "ansible-runner", "worker", "--private-data-dir", runner], env
    )


def test_a_stock_runner_gets_the_same_results_by_both_routes(tmp_path, playrunner, project, model):
    hostile = "{{ lookup('pipe', 'touch " + str(tmp_path / "ran") + "') }} \x1b[KeyJ9\x1b[K"
    model.answer = reporting({**DEFECT, "description": f"Divides by zero. {hostile}"})
    variables = {"fail_on_regressions": True, "review_same_commit_fast_path_enabled": False}
    aliases = tmp_path / "aliases"
    native = stock_worker(playrunner, Job(tmp_path / "a", variables), aliases)
    templated = Job(
        tmp_path / "b", variables, playbook=with_vars("{review_type: '{{ \"commit\" }}'}")
    )
    by_module = stock_worker(playrunner, templated, aliases, tools.ansible())

    assert [stage for stage in native.stages if stage in STAGES] == STAGES
    assert by_module.tasks == ["Review the targets"]
    assert native.verdict["targets"] == by_module.verdict["targets"]
    for result in (native, by_module):
        assert result.status == "failed"
        assert "Divides by zero. {{ lookup(" in result.text
        assert result.events[-1]["event"] == "playbook_on_stats"
        assert len(list(result.artifacts.glob("reviews/*/findings.md"))) == 1
    assert not (tmp_path / "ran").exists()


LATER_TASKS = """\
      register: review_one
      environment: {OPENAI_API_KEY: key-of-the-task}
    - playrunner.core.review: {agent_family: rules}
    - ansible.builtin.set_fact:
        said: "{{ review_one.plaibook_ci.targets[0].comments[0].suggestion }}"
    - ansible.builtin.debug: {msg: "later: {{ said }}"}
"""


def test_the_module_decrypts_variables_and_returns_model_text_as_text(
    ansible, playrunner, project, model
):
    model.answer = reporting({**DEFECT, "replacement": '    return "{{ 6 * 7 }}"'})
    del playrunner.env["OPENAI_API_KEY"]
    write_files(project, {"password": "open sesame"})
    vault = ["--vault-password-file", project / "password"]
    encrypt = ["encrypt_string", *vault, "--name", NOTES, "the winner"]
    secret = playrunner(*encrypt, program=tools.ansible() / "ansible-vault").stdout
    files = {"v.yml": secret + "\nundefined: '{{ nothing }}'\n", "review.yml": REVIEW + LATER_TASKS}
    done = ansible(*vault, "-e", "@v.yml", "review.yml", files=files)
    assert_the_winner_was_sent(model)
    assert 'later:     return \\"{{ 6 * 7 }}\\"' in done.stdout


def test_the_module_says_what_to_do_when_the_binary_is_missing(ansible):
    assert "ee/build" in ansible("review.yml", binary=False, code=2).stdout


def test_a_collection_of_another_version_is_refused(playrunner):
    assert "same version" in playrunner("module", "--protocol", "0", code=1).stderr


def test_an_interrupt_exits_as_ansible_does(tmp_path, playrunner, project, model):
    model.delay = 60
    program = tmp_path / "aliases/ansible-playbook"
    with playrunner.start("review.yml", program=program, cwd=project) as process:
        wait_until(lambda: model.calls)
        process.send_signal(signal.SIGINT)
        assert "PLAY RECAP" in process.communicate()[0]
    assert process.returncode == 99
