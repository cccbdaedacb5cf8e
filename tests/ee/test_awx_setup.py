"""ee/awx/setup.yml, run with the real awx.awx modules against a stand-in for the controller."""

import json
import re

import pytest
import yaml

from support import ee_tools, tools
from support.binary import BINARY, Playrunner
from support.jobs_controller import REVIEW, Job, commit_a_defect, library

VARIABLES = {
    "playrunner_image": "registry.example.com/playrunner-ee:1",
    "playrunner_project_url": "https://git.example.com/playrunner.git",
    "playrunner_orgs": ["https://git.example.com/a", "https://git.example.com/b"],
    "playrunner_slices": 2,
    "playrunner_namespace": "reviews",
    "playrunner_claim": "reports",
    "playrunner_credentials": {"model": {"provider": "claude", "api_key": "the-secret-key"}},
}
FIELD_KEYS = {"id", "label", "type", "choices", "help_text", "multiline", "secret"}


@pytest.fixture(scope="module")
def controller(tmp_path_factory):
    library()  # Its environment has Jinja.
    from support.ee_controller import Controller

    with Controller() as controller:
        done = Playrunner(tmp_path_factory.mktemp("home"))(
            *(tools.ROOT / "ee/awx/setup.yml", "-v", "-e", json.dumps(VARIABLES)),
            program=tools.ansible() / "ansible-playbook",
            env={**controller.env, "ANSIBLE_COLLECTIONS_PATH": ee_tools.awx_collection()},
        )
        controller.shutdown()
    assert "the-secret-key" not in done.stdout + done.stderr
    return controller


def test_a_nightly_sweep_needs_somewhere_to_remember(playrunner):
    forgetful = {name: value for name, value in VARIABLES.items() if name != "playrunner_claim"}
    done = playrunner(
        *(tools.ROOT / "ee/awx/setup.yml", "-e", json.dumps(forgetful)),
        program=tools.ansible() / "ansible-playbook",
        env={
            "CONTROLLER_HOST": "http://127.0.0.1:9",
            "ANSIBLE_COLLECTIONS_PATH": ee_tools.awx_collection(),
        },
        code=2,
    )
    assert "again each night" in done.stdout


def test_the_template_runs_the_review_playbook_with_its_credential(controller):
    [template] = controller.objects["job_templates"]
    assert (tools.ROOT / template["playbook"]).read_text() == REVIEW
    assert (template["project"], template["inventory"]) == (1, 1)
    assert template["execution_environment"] == 1
    assert json.loads(template["extra_vars"]) == {"review_output_base": "/reports"}
    assert controller.related["credentials"] == controller.related["instance_groups"] == [{"id": 1}]


def test_the_schedule_has_a_slice_for_each_shard(controller):
    shards = [json.loads(host["variables"]) for host in controller.objects["hosts"]]
    assert shards == [{"review_shard": "1/2"}, {"review_shard": "2/2"}]
    [schedule], [template] = controller.objects["schedules"], controller.objects["job_templates"]
    assert schedule["job_slice_count"] == 2 and template["ask_job_slice_count_on_launch"]
    assert re.fullmatch(r"DTSTART;TZID=UTC:\d+T\d+ RRULE:FREQ=DAILY;INTERVAL=1", schedule["rrule"])


def test_the_survey_asks_for_real_variables_and_allows_the_schedules(controller, playrunner):
    [survey] = controller.related["survey_spec"]
    questions = {question["variable"]: question for question in survey["spec"]}
    reference = playrunner("variables").stdout
    assert all(f"| `{name}` |" in reference for name in questions)
    for name, answer in controller.objects["schedules"][0]["extra_data"].items():
        assert answer in questions[name].get("choices", [str(answer)])


def test_the_pod_keeps_reports_and_gets_no_cluster_token(controller):
    pod = yaml.safe_load(controller.objects["instance_groups"][0]["pod_spec_override"])
    [container] = pod["spec"]["containers"]
    assert (container["name"], pod["metadata"]["namespace"]) == ("worker", "reviews")
    assert container["volumeMounts"][0]["mountPath"] == "/reports"
    assert pod["spec"]["volumes"][0]["persistentVolumeClaim"] == {"claimName": "reports"}
    assert pod["spec"]["automountServiceAccountToken"] is False


def test_the_credential_types_keep_to_awxs_rules(controller):
    from jinja2 import Environment, meta

    binary = BINARY.read_bytes()
    assert len(controller.objects["credential_types"]) == 3
    for kind in controller.objects["credential_types"]:
        fields, injectors = kind["inputs"]["fields"], kind["injectors"]
        assert all({"id", "label"} <= set(field) <= FIELD_KEYS for field in fields)
        assert all(re.fullmatch(r"template\.\w+", name) for name in injectors.get("file", {}))
        for name in injectors["env"]:
            assert not name.startswith("ANSIBLE_") and name.encode() in binary
        templates = "".join(text for part in injectors.values() for text in part.values())
        used = meta.find_undeclared_variables(Environment().parse(templates))
        assert used - {"tower"} == {field["id"] for field in fields}


def test_a_job_reviews_with_the_injected_credential_and_cannot_redirect_it(
    controller, tmp_path, playrunner, repo, model
):
    from support.ee_controller import inject

    [kind] = [k for k in controller.objects["credential_types"] if k["name"].endswith("model")]
    inputs = {"provider": "openai", "api_key": "injected-key", "url": model.url, "model": ""}
    env, files, cmdline = inject(kind["injectors"], inputs, "model")
    variables = {**commit_a_defect(repo, model), "openai_base_url": f"{model.url}/elsewhere"}
    worker = [BINARY, "worker", f"--private-data-dir={tmp_path / 'runner'}"]
    bare = Playrunner(tmp_path / "bare").env

    redirected = Job(tmp_path / "a", variables, env, files=files, cmdline=cmdline).run(worker, bare)
    assert "openai_base_url" in redirected.text
    del variables["openai_base_url"]
    result = Job(tmp_path / "b", variables, env, files=files, cmdline=cmdline).run(worker, bare)
    assert result.verdict["targets"][0]["verdict"] == "NEEDS_CHANGES"
