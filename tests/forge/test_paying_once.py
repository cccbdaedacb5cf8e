"""What has been paid for is not paid for again, and leaves nothing new on the disk."""

import os
import random
import subprocess

import pytest

from support import tools
from support.binary import BINARY
from support.forge_flaws import source, spotting
from support.stub_model import finding

WASM = {"module.wasm": "\0asm\1\0\0\0"}


@pytest.fixture
def shop(github):
    return github.project("acme/shop", source() | {"AGENTS.md": "Hold the lock.\n"})


@pytest.fixture(params=["a lasting disk", "posted"])
def pays(request, playrunner, pods, model):
    """Reviews a pull request, and says whether that called the model."""

    def pays(pull, *options, **more):
        model.calls.clear()
        posts = request.param == "posted"
        where = pods.new() if posts else playrunner
        result = where.review(pull.url, "--no-sandbox", *["--post"] * posts, *options, **more)
        [pays.target] = result["targets"]
        return bool(model.calls)

    return pays


def test_another_commit_on_the_base_or_a_remark_or_a_new_message_is_free(shop, pays):
    pull = shop.pull(source(race=12))
    assert pays(pull)
    shop.commit("refs/heads/main", "main", {"unrelated.py": "a = 1\n"})
    pull.say("reader", "Nice")
    assert not pays(pull)
    before, pull.head = pull.head, shop.commit(pull.ref, pull.base_sha, source(race=12))
    assert pull.head != before and not pays(pull)
    assert (pays.target["verdict"], pays.target["head_id"]) == ("NEEDS_CHANGES", pull.head)
    assert pull.statuses == ["failure"] * ("posting" in pays.target)


def test_a_changed_guideline_is_not_free_on_disk(shop, playrunner, pods, model):
    pull = shop.pull(source(race=12))
    playrunner.review(pull.url, "--no-sandbox")
    shop.commit("refs/heads/main", "main", {"AGENTS.md": "Use atomics.\n"})
    playrunner.review(pull.url, "--no-sandbox")
    assert "Use atomics." in model.prompt("review")


def test_a_file_that_no_retry_can_read(shop, pays):
    pull = shop.pull({"more.py": "a = 1\n"} | WASM)
    assert [pays(pull, code=1) for _ in range(3)] == [True, False, False]
    assert pays.target["verdict"] == "INCOMPLETE" and "module.wasm" in pays.target["gaps"][0]
    assert pull.statuses in ([], ["error"])
    shop.commit("refs/heads/main", "main", {".playrunner.yml": "ignore: '*.wasm'\n"})
    pays(pull)
    assert pays.target["verdict"] == "READY_FOR_HUMAN_REVIEW"


def test_two_hundred_findings(shop, pays, model):
    noise = random.Random(1)
    lines = [f"value_{n} = {n}" for n in range(200)]
    found = [
        finding("many.py", n + 1, line, severity="Minor", description=noise.randbytes(200).hex())
        for n, line in enumerate(lines)
    ]
    model.answer = spotting(*found)
    pull = shop.pull({"many.py": "\n".join(lines) + "\n"})
    assert [pays(pull) for _ in range(3)] == [True, False, False]
    assert pays.target["findings_count"]["minor"] == 200


def test_a_sandbox_counts_only_if_it_ran_something(shop, github, pays):
    tools.apt("bwrap", "bubblewrap")
    pull = shop.pull({"more.py": "a = 1\n"})
    backends = [("--sandbox", f"-esandbox_backend={name}") for name in ("bubblewrap", "podman")]
    assert [pays(pull, *backend) for backend in backends] == [True, False]
    checked = github.project("acme/till", {"CHECKLIST.md": "# Tests\n```\ntrue\n```\n"})
    pull = checked.pull({"more.py": "a = 1\n"})
    assert pays(pull, *backends[0]) and pays.target["sandbox_id"] and not pays(pull, *backends[0])


@pytest.mark.parametrize("options", [(), ("--post",)])
def test_a_sweep_that_changes_nothing_stores_nothing(shop, github, playrunner, pods, options):
    for line in (5, 12):
        shop.pull(source(race=line))

    def sweep():
        result = playrunner.review("--org", "acme", "--no-sandbox", *options)
        paths = [result["html_report_path"], *(it["summary_path"] for it in result["targets"])]
        assert all(map(os.path.exists, paths))
        return {path for path in playrunner.home.rglob("*") if path.is_file()}

    assert sweep() == sweep()


def test_stored_reviews_go_only_by_a_retention(shop, playrunner, pods):
    old, shown = shop.pull(source(race=5)), shop.pull(source(race=12))
    targets = playrunner.review(old.url, shown.url, "--no-sandbox")["targets"]
    other = playrunner.home / "reviews/2020-01-01-notes"
    other.mkdir()
    directories = [*(target["run_dir"] for target in targets), other]
    for options, left in (((), [True] * 3), (["-ereview_retention_days=30"], [False, True, True])):
        for directory in directories:
            os.utime(directory, (0, 0))
        playrunner.review(shown.url, "--no-sandbox", *options)
        assert list(map(os.path.exists, directories)) == left


def test_clones_make_room_on_a_full_disk(github, playrunner, pods, tmp_path):
    noise, disk = random.Random(1), tmp_path / "disk"
    disk.mkdir()
    projects = [
        github.project(f"acme/r{n}", {"data.txt": noise.randbytes(1 << 20).hex()}) for n in range(6)
    ]
    urls = [project.pull({"a.py": "a = 1\n"}).url for project in projects]
    script = (
        'mount -t tmpfs -o size=6m none "$HOME"; for url; do "$0" review --no-sandbox "$url"; done'
    )
    if subprocess.run(["unshare", "-rm", "mount", "-t", "tmpfs", "none", disk]).returncode:
        tools.missing("a small disk cannot be mounted")
    playrunner("-rm", "sh", "-ec", script, BINARY, *urls, program="unshare", env={"HOME": disk})
