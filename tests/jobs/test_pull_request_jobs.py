"""Jobs on pull requests of a real Gitea, natively and through the module."""

import json

import pytest

from support import tools
from support.binary import BINARY
from support.forge_gitea import Organisation, gitea  # noqa: F401
from support.jobs_controller import COLLECTIONS, REVIEW, STAGES, Job, inventory_script

# By their names, these repositories are in the shards 1/4 and 2/4.
NAMES = ["api", "app"]
PLAYBOOKS = {"native": REVIEW, "module": REVIEW + "      when: true\n"}


@pytest.fixture(scope="module")
def pulls(gitea):  # noqa: F811
    organisation = Organisation(gitea, "example")
    repositories = [organisation.repository(name, {"a.py": "a = 1\n"}) for name in NAMES]
    return [repository.pull({"a.py": "a = 2\n"}) for repository in repositories]


@pytest.fixture
def launch(tmp_path, playrunner, model, pulls):
    def launch(route, variables=None, **options):
        # As a survey's text area sends them.
        survey = {"review_targets": "\r\n\r\n".join(pull.url for pull in pulls) + "\r\n"}
        env = {**pulls[0].repository.gitea.env, "ANSIBLE_COLLECTIONS_PATH": str(COLLECTIONS)}
        env["PATH"] = f"{BINARY.parent}:{tools.ansible()}:{playrunner.env['PATH']}"
        variables = {**survey, **(variables or {})}
        job = Job(tmp_path / "job", variables, env, playbook=PLAYBOOKS[route], **options)
        result = job.run([BINARY, "worker"], playrunner.env)
        assert result.status == "successful", result.text
        return result

    return launch


@pytest.mark.parametrize("route", PLAYBOOKS)
def test_check_mode_reviews_and_never_posts(launch, pulls, route):
    result = launch(route, {"post_results": True}, cmdline="--check")
    assert [t["verdict"] for t in result.verdict["targets"]] == ["READY_FOR_HUMAN_REVIEW"] * 2
    assert [pull.comments() + pull.statuses() for pull in pulls] == [[], []]


@pytest.mark.parametrize("route", PLAYBOOKS)
def test_a_slice_reviews_the_shards_of_its_hosts(launch, route):
    hosts = {"shard-2": {"review_shard": "2/4"}, "shard-4": {"review_shard": "4/4"}}
    result = launch(route, files={"inventory/hosts": inventory_script(hosts)})
    assert [target["target"] for target in result.verdict["targets"]] == [f"example/{NAMES[1]}#1"]
    assert result.data("playbook_on_stats")[0]["processed"] == {"localhost": 1}


@pytest.mark.parametrize("route", PLAYBOOKS)
def test_a_webhook_s_payload_names_the_pull_request_and_is_no_template(launch, pulls, route):
    pull = {"number": 1, "title": "{{ undefined_variable }}"}
    payload = {"pull_request": pull, "repository": {"html_url": pulls[1].repository.url}}
    # Without the tag that AWX gives each string.
    files = {"env/extravars": json.dumps({"awx_webhook_payload": payload})}
    result = launch(route, files=files)
    assert [target["target"] for target in result.verdict["targets"]] == [f"example/{NAMES[1]}#1"]
    assert ("lenses" in result.stages) == (route == "native")


def test_a_webhook_that_needs_nothing_is_neutral(launch):
    result = launch("native", {"review_targets": "", "awx_webhook_payload": {"zen": "Hello"}})
    assert result.verdict["check_conclusion"] == "neutral"


def test_each_target_has_its_own_tasks(launch):
    result = launch("native")
    ended = [data["task"] for data in result.data("runner_on_ok")]
    assert ended == result.tasks
    banner = None
    for event in result.events:
        data = event.get("event_data", {})
        banner = data["task"] if event["event"] == "playbook_on_task_start" else banner
        assert data.get("task", banner) == banner, "AWX shows it under another task"
    assert all(f"link: {target['url']}" in result.text for target in result.verdict["targets"])
    for name in NAMES:
        stages = [task.split(": ")[1] for task in ended if task.startswith(f"example/{name}#1: ")]
        assert {"fetch", *STAGES} - {"verify"} <= set(stages)
    assert len(list(result.artifacts.glob("reviews/*/summary.json"))) == 2
