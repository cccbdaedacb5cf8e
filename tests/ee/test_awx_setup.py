"""The role playrunner.core.controller, run by ee/awx/setup.yml against a stand-in controller."""

import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import yaml

from support import tools
from support.binary import BINARY, Playrunner
from support.ee_controller import AUDITOR, NODES, Controller, set_up
from support.ee_scheduler import inject, variables_of
from support.jobs_controller import COLLECTIONS, REVIEW, Job, commit_a_defect, library

GATED = {"template": "Deploy", "gates": ["Deploy*"], "journal_dir": "/reports"}
CREDENTIALS = {
    "model": {"provider": "claude", "api_key": "the-secret-key"},
    "github": {"token": "the-secret-token"},
    "gitlab": {"token": "the-secret-token"},
    "journal": {"key": "the-secret-" * 3},
    "controller": {"token": AUDITOR},
}
VARIABLES = {
    "playrunner_orgs": ["https://git.example.com/a", "https://git.example.com/b"],
    "playrunner_slices": 2,
    "playrunner_namespace": "reviews",
    "playrunner_claim": "reports",
    "playrunner_timeout": 3600,
    "playrunner_variables": {"review_max_age_days": 30},
    "playrunner_credentials": CREDENTIALS,
    "playrunner_gated_templates": [GATED | {"approver_users": ["approver"]}],
}
FIELD_KEYS = {"id", "label", "type", "choices", "help_text", "multiline", "secret"}


def new_controller():
    controller = Controller()
    controller.create("users", username="approver")
    controller.create("job_templates", name="Deploy", organization=controller.organization)
    return controller


@pytest.fixture
def fresh():
    with new_controller() as controller:
        yield controller


@pytest.fixture(scope="module")
def controller(tmp_path_factory):
    with new_controller() as controller:
        playrunner = Playrunner(tmp_path_factory.mktemp("home"))
        controller.output = set_up(controller, playrunner, VARIABLES)
        yield controller


def changes(output):
    return re.findall(r'^ +"((?:create|update|delete|add|remove) .*?)",?$', output, re.M)


def test_the_template_runs_the_review_playbook_with_every_forge(controller):
    template = controller.get("job_templates", "Code review")
    assert (tools.ROOT / template["playbook"]).read_text() == REVIEW
    assert template["timeout"] == 3600
    given = {"review_output_base": "/reports", "review_max_age_days": 30}
    assert given.items() <= variables_of(template).items()
    attached = ["playrunner github", "playrunner gitlab", "playrunner model"]
    assert controller.names(template, "credentials") == attached
    assert controller.names(template, "instance_groups") == ["playrunner"]
    assert variables_of(controller.get("job_templates", "Code fix"))["review_fix"] is True
    assert not controller.names(
        controller.get("job_templates", "Code review verdict"), "credentials"
    )
    assert "the-secret-" not in controller.output


def test_each_forge_has_a_webhook_whose_address_is_printed(controller):
    for service in ("github", "gitlab"):
        template = controller.get("job_templates", webhook_service=service)
        assert variables_of(template)["post_results"] and template["allow_simultaneous"]
        base = f"{controller.url}/api/v2/job_templates/{template['id']}"
        assert f"{base}/{service}/" in controller.output
        assert f"{base}/webhook_key/" in controller.output


def test_the_surveys_ask_for_real_variables_and_allow_the_schedules(controller, playrunner):
    reference = playrunner("variables").stdout
    asked = [it for survey in controller.surveys.values() for it in survey["spec"]]
    assert all(f"| `{question['variable']}` |" in reference for question in asked)
    review = controller.surveys[controller.get("job_templates", "Code review")["id"]]["spec"]
    assert "fail_on_regressions" in [question["variable"] for question in review]
    schedule = controller.get("schedules")
    questions = {
        it["variable"]: it for it in controller.surveys[schedule["unified_job_template"]]["spec"]
    }
    for name, answer in schedule["extra_data"].items():
        assert answer in questions[name].get("choices", [answer])


def test_the_pod_keeps_reports_and_gets_no_cluster_token(controller):
    pod = yaml.safe_load(controller.get("instance_groups")["pod_spec_override"])
    [container] = pod["spec"]["containers"]
    assert (container["name"], pod["metadata"]["namespace"]) == ("worker", "reviews")
    assert container["volumeMounts"][0]["mountPath"] == "/reports"
    assert pod["spec"]["volumes"][0]["persistentVolumeClaim"] == {"claimName": "reports"}
    assert pod["spec"]["automountServiceAccountToken"] is False


def test_the_credential_types_keep_to_awxs_rules(controller):
    library()  # Its environment has Jinja.
    from jinja2 import Environment, meta

    binary = BINARY.read_bytes()
    for kind in controller.all("credential_types"):
        fields, injectors = kind["inputs"]["fields"], kind["injectors"]
        assert all({"id", "label"} <= set(field) <= FIELD_KEYS for field in fields)
        assert all(re.fullmatch(r"template\.\w+", name) for name in injectors.get("file", {}))
        for name in injectors["env"].keys() - {"CLAUDE_CODE_OAUTH_TOKEN"}:
            assert not name.startswith("ANSIBLE_") and name.encode() in binary
        templates = "".join(text for part in injectors.values() for text in part.values())
        used = meta.find_undeclared_variables(Environment().parse(templates))
        assert used - {"tower"} == {field["id"] for field in fields}


def job_with(controller, kind, inputs, directory, variables):
    kind = controller.get("credential_types", f"playrunner {kind}")
    env, files, cmdline = inject(kind, inputs, directory / "runner")
    job = Job(directory / "awx", variables, env, files=files, cmdline=cmdline)
    worker = [BINARY, "worker", f"--private-data-dir={directory / 'runner'}"]
    return job.run(worker, Playrunner(directory / "home").env)


def test_a_job_reviews_with_the_injected_credential_and_cannot_redirect_it(
    controller, tmp_path, repo, model
):
    inputs = {"provider": "openai", "api_key": "injected-key", "url": model.url, "model": ""}
    variables = commit_a_defect(repo, model)
    redirected = variables | {"openai_base_url": f"{model.url}/elsewhere"}
    assert (
        "openai_base_url" in job_with(controller, "model", inputs, tmp_path / "a", redirected).text
    )
    result = job_with(controller, "model", inputs, tmp_path / "b", variables)
    assert result.verdict["targets"][0]["verdict"] == "NEEDS_CHANGES"


KEYS = {"access_key_id": "AKIDEXAMPLE", "secret_access_key": "s" * 40}
ROUTES = [
    ("azure", {"deployment": "mine", "api_key": "the-key"}, "/openai/v1/responses", "the-key"),
    (
        "vertex",
        {"provider": "claude", "project": "p", "region": "us-east5", "token": "the-key"},
        "/projects/p/locations/us-east5/publishers/anthropic/",
        "the-key",
    ),
    (
        "vertex",
        {"provider": "gemini", "project": "p", "token": "the-key"},
        "/projects/p/locations/global/publishers/google/",
        "the-key",
    ),
    (
        "bedrock",
        {"region": "eu-west-1", "model": "mine", **KEYS},
        "/model/mine/",
        "eu-west-1/bedrock/",
    ),
    (
        "bedrock",
        {"region": "eu-west-1", "mantle": True, "api_key": "the-key"},
        "/v1/messages",
        "the-key",
    ),
]


@pytest.mark.parametrize(("kind", "inputs", "path", "signature"), ROUTES)
def test_each_clouds_credential_chooses_its_route(
    controller, tmp_path, repo, model, kind, inputs, path, signature
):
    seen = []

    class Refusing(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["content-length"]))
            seen.append((self.path, str(self.headers)))
            self.send_error(401)

    with ThreadingHTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        inputs = inputs | {"url": f"http://127.0.0.1:{server.server_port}"}
        result = job_with(controller, kind, inputs, tmp_path, commit_a_defect(repo, model))
        server.shutdown()
    assert seen, result.text
    assert path in seen[0][0] and signature in seen[0][1]


def test_check_mode_lists_what_a_run_then_does_and_a_second_does_nothing(fresh, playrunner):
    planned = changes(set_up(fresh, playrunner, VARIABLES, "--check"))
    assert planned and fresh.writes == []
    assert changes(set_up(fresh, playrunner, VARIABLES)) == planned
    fresh.writes.clear()
    assert "changed=0" in set_up(fresh, playrunner, VARIABLES) and fresh.writes == []


def test_it_converges_and_keeps_what_an_administrator_added(fresh, playrunner):
    set_up(fresh, playrunner, VARIABLES)
    review, sweep = (
        fresh.get("job_templates", "Code review"),
        fresh.get(NODES, identifier="Verdict"),
    )
    review["extra_vars"] += "review_drafts: false\n"
    fresh.surveys[review["id"]]["spec"].append({"variable": "ticket", "type": "text"})
    own = fresh.create(
        "credentials",
        name="ssh",
        credential_type=fresh.get("credential_types", "playrunner ca")["id"],
        inputs={},
    )
    fresh.links[review["id"], "credentials"].append(own["id"])
    notify = fresh.create(
        NODES, identifier="Notify", workflow_job_template=sweep["workflow_job_template"]
    )
    fresh.links[sweep["id"], "always_nodes"].append(notify["id"])
    copied = fresh.create(
        "job_templates",
        **{k: v for k, v in review.items() if k not in ("id", "endpoint")} | {"name": "A copy"},
    )

    credentials = {k: v for k, v in CREDENTIALS.items() if k not in ("model", "gitlab")}
    credentials |= {
        "azure": {"url": "https://x", "deployment": "d"},
        "github": {"token": "rotated"},
    }
    later = VARIABLES | {
        "playrunner_orgs": [],
        "playrunner_slices": 3,
        "playrunner_variables": {"review_passes": 2},
        "playrunner_credentials": credentials,
        "playrunner_gated_templates": [GATED | {"approvals": 1}],
    }
    planned = changes(set_up(fresh, playrunner, later, "--check"))
    output = set_up(fresh, playrunner, later)
    assert changes(output) == planned

    variables = variables_of(review)
    assert (variables["review_drafts"], variables["review_passes"]) == (False, 2)
    assert "review_max_age_days" not in variables
    assert fresh.surveys[review["id"]]["spec"][-1]["variable"] == "ticket"
    assert fresh.names(review, "credentials") == ["playrunner azure", "playrunner github", "ssh"]
    assert fresh.get("credentials", "playrunner github")["inputs"] == {"token": "rotated"}
    assert fresh.related(sweep, "always_nodes") == [notify]
    assert fresh.all("schedules") == fresh.all("job_templates", webhook_service="gitlab") == []
    assert copied["id"] in fresh.objects and "'playrunner shards (2)' stays" in output
    workflow = fresh.get("workflow_job_templates", "Deploy with approvals")
    nodes = [it["identifier"] for it in fresh.all(NODES, workflow_job_template=workflow["id"])]
    assert nodes == ["Run 1", "Held 1", "Approval 1", "Run 2", "Held 2"]
    assert fresh.names(workflow["summary_fields"]["object_roles"]["approval_role"], "users") == []


def test_a_schedule_on_the_template_moves_to_the_workflow_with_its_budget(fresh, playrunner):
    review = fresh.create("job_templates", name="Code review", organization=fresh.organization)
    fields = {"enabled": False, "extra_data": {"review_max_cost_usd": "5"}}
    fresh.create(
        "schedules", name="Nightly code review", unified_job_template=review["id"], **fields
    )
    set_up(fresh, playrunner, VARIABLES)
    schedule = fresh.get("schedules")
    assert fresh.objects[schedule["unified_job_template"]]["name"] == "Code review sweep"
    assert (schedule["enabled"], schedule["extra_data"]["review_max_cost_usd"]) == (False, "5")


def test_a_workflow_leaves_a_password_s_default_to_its_template(fresh, playrunner):
    template = fresh.get("job_templates", "Deploy")
    question = {"variable": "pw", "type": "password", "default": "$encrypted$", "required": True}
    template.update(survey_enabled=True, allow_simultaneous=True)
    fresh.surveys[template["id"]] = {"spec": [question]}
    set_up(fresh, playrunner, VARIABLES)
    workflow = fresh.get("workflow_job_templates", "Deploy with approvals")
    [asked] = fresh.surveys[workflow["id"]]["spec"]
    assert asked == {"variable": "pw", "type": "password", "required": False}
    assert workflow["allow_simultaneous"]


def test_it_removes_what_it_made_and_no_more(fresh, playrunner):
    set_up(fresh, playrunner, VARIABLES)
    before = fresh.state()
    planned = changes(set_up(fresh, playrunner, {"playrunner_state": "absent"}, "--check"))
    assert fresh.state() == before
    output = set_up(fresh, playrunner, {"playrunner_state": "absent"})
    assert changes(output) == planned and "'Deploy' is no longer gated" in output
    inner = ("roles", "workflow_approval_templates")
    left = {
        (it["endpoint"], it.get("name"))
        for it in fresh.objects.values()
        if it["endpoint"] not in inner
    }
    assert left == {
        ("organizations", "Default"),
        ("users", None),
        ("job_templates", "Deploy"),
        ("execution_environments", "playrunner"),
    }


@pytest.mark.parametrize(
    ("variables", "template", "cause"),
    [
        ({"playrunner_claim": ""}, {}, "again each night"),
        ({"playrunner_slices": "many"}, {}, "playrunner_slices"),
        ({"playrunner_gated_template": []}, {}, "Did you mean playrunner_gated_templates?"),
        (
            {"playrunner_credentials": {"model": CREDENTIALS["model"]}},
            {},
            "playrunner_credentials.journal",
        ),
        ({"playrunner_credentials": CREDENTIALS | {"forge": {"forge": "gitea"}}}, {}, "not both"),
        ({}, {"ask_credential_on_launch": True}, "could drop the gate"),
        ({}, {"execution_environment": 999}, "a gate needs one with playrunner"),
    ],
)
def test_bad_input_changes_nothing(fresh, playrunner, variables, template, cause):
    fresh.get("job_templates", "Deploy").update(template)
    output = set_up(fresh, playrunner, VARIABLES | variables, code=2)
    assert cause in " ".join(output.split()) and "the-secret-" not in output
    assert fresh.writes == []


def test_ansible_doc_describes_the_role(playrunner):
    text = playrunner(
        *("-t", "role", "playrunner.core.controller"),
        program=tools.ansible() / "ansible-doc",
        env={"ANSIBLE_COLLECTIONS_PATH": COLLECTIONS},
    ).stdout
    manual = (tools.ROOT / "docs/aap.md").read_text()
    options = set(re.findall(r"\bplayrunner_\w+", text))
    assert VARIABLES.keys() <= options and all(f"`{name}`" in manual for name in options)
