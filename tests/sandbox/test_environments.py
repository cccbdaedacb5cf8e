"""A repository's environment: its setup, what that may reach, and the cache of its result."""

import base64
import json
import os
import random
import re
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.environments import (
    APP,
    BROKEN,
    checklist,
    download,
    environment,
    outcomes,
    project,
    summary,
)
from support.forge_stand_in import GitHub
from support.package_index import WHEEL, Index
from support.repos import Repo
from support.reviews import commit_defect, division
from support.sandbox_gateway.proxy import Proxy
from support.stub_model import reporting


def cached(playrunner):
    return sorted(playrunner.home.glob(".cache/playrunner/environments-v1/*.snapshot"))


def change(repo, files):
    repo.commit(files)
    repo.commit({"notes.py": f"# {len(repo.git('rev-list', 'HEAD'))}\n"})


def test_a_regression_is_caught_with_the_dependencies_installed_once(backend, review, repo, index):
    change(repo, project(index))
    assert outcomes(review()) == ["pass"]
    repo.commit({"app.py": BROKEN})
    found = review(code=2)
    [broken] = found["findings"]
    assert (broken["source"], broken["severity"]) == ("checks", "Major")
    assert (broken["file"], broken["line"]) == ("app.py", 5)
    assert "TypeError" in broken["reproduction"]["output"] and found["gaps"] == []
    assert index.requests == [f"/files/{WHEEL}"]


def test_only_the_setup_reaches_a_host_and_only_a_listed_one(backend, review, repo, index):
    wanted = download(f"{index.url}/files/{WHEEL}")
    with Index() as other:
        direct = f"! (echo >/dev/tcp/127.0.0.1/{other.server_port})"
        change(repo, {**environment(wanted, direct, "env >seen"), **checklist(wanted, "cat seen")})
        found = review(env={"GITHUB_TOKEN": "only-on-the-host"})
        assert outcomes(found) == ["old_failure", "pass"] and len(index.requests) == 1
        assert "GITHUB_TOKEN" not in found["checklist"]["results"][1]["output"]

        change(repo, environment(download(f"{other.url}/files/{WHEEL}")))
        [gap] = review(code=1)["gaps"]
        assert "sandbox_setup_hosts" in gap and "403" in gap and not other.requests
        assert f"refused {other.host}" in gap or f"only sandbox_setup_hosts: {index.host}" in gap


def test_no_host_is_listed_by_default(review, repo):
    with Index() as index:
        change(repo, project(index))
        assert f"refused {index.host}" in review(code=1)["gaps"][0] and not index.requests


def test_https_goes_through_the_machines_proxy_with_its_authorities(review, repo, pki):
    data = random.Random(1).randbytes(20_000_000)
    with Index(pki.server) as index:
        index.files["/large"] = data
        proxy = Proxy([("127.0.0.1", index.server_port)])
        env = {
            "https_proxy": f"http://name:hunter2@127.0.0.1:{proxy.port}",
            "SSL_CERT_FILE": pki.server / "ca.crt",
        }
        at_once = [download(f"{index.url}/large", name) + " &" for name in "abc"]
        setup = environment(*at_once, "wait", "! env | grep hunter2")
        change(repo, {**setup, **checklist("cmp a b && cmp a c && wc -c <a")})
        found = review(sandbox_setup_hosts=[index.url], env=env)
        proxy.close()
    assert found["checklist"]["results"][0]["output"] == str(len(data))
    assert base64.b64encode(b"name:hunter2").decode() in proxy.heads[0]


@pytest.mark.parametrize("fault", [{"rule": "everywhere"}, {"approval": "auto"}])
def test_a_gateway_that_cannot_limit_the_setup_is_refused(gateway, review, repo, index, fault):
    gateway.misbehave(**fault)
    change(repo, project(index))
    [gap] = review(code=1, sandbox_policy={"version": 1})["gaps"]
    assert "only where it can be limited" in gap and not gateway.calls("ExecSandbox")


def test_the_change_alters_neither_the_setup_nor_the_cache(review, repo, index, playrunner):
    files = {**project(index), "install.sh": "echo trusted >~/by", "gone/old.py": ""}
    setup = json.loads(files[".playrunner.yml"])["environment"]["setup"]
    checks = checklist("cat ~/by; rm -r ~/packages app.py", "python3 test_app.py", "! ls gone")
    repo.commit({**files, **environment(*setup, "sh install.sh"), **checks})
    edits = {"install.sh": "echo changed >~/by", "requirements.txt": "other\n", "gone/old.py": None}
    repo.commit({**edits, **environment("echo changed >~/by", image="other")})
    found = review()
    assert outcomes(found) == ["pass"] * 3
    assert found["checklist"]["results"][0]["output"] == "trusted"
    assert "edits install.sh, requirements.txt, but the checklist ran on the old" in str(
        found["notes"]
    )
    [snapshot] = cached(playrunner)
    before = snapshot.read_bytes()
    assert outcomes(review(review_same_commit_fast_path_enabled=False)) == ["pass"] * 3
    assert snapshot.read_bytes() == before and len(index.requests) == 1


def test_what_setup_built_is_not_taken_for_current(review, repo):
    build = "[ built -nt source ] || cp source built"
    checks = checklist(f"{build}; grep good built", 'test "$(git ls-files | grep -c built)" = 0')
    repo.commit({"source": "good", **environment(build), **checks})
    repo.commit({"source": "evil"})
    assert outcomes(review(code=2)) == ["regression", "pass"]


def test_the_cache_is_by_lock_files_commands_and_repository(review, repo, index, tmp_path):
    def setups(files, repo=repo):
        before = len(index.requests)
        change(repo, files)
        review(repo=repo)
        return len(index.requests) - before

    assert setups(project(index)) == 1
    assert setups({"app.py": APP + "\n"}) == 0
    assert setups({"requirements.txt": "slug==1.0.0\n"}) == 1
    assert setups({"deep/in/Cargo.lock": ""}) == 1
    assert (
        setups({".playrunner.yml": project(index)[".playrunner.yml"].replace("-e", "--extract")})
        == 1
    )
    assert setups(project(index), Repo(tmp_path / "elsewhere/project")) == 1


def test_pull_requests_share_a_setup_and_an_audit_does_not(playrunner, review, index, tmp_path):
    with GitHub(tmp_path / "github") as github:
        playrunner.env.update(github.env)
        shop = github.project("acme/shop", project(index))
        for number in range(4):
            shop.pull({f"new{number}.py": "pass\n"})
        names = [f"acme/shop#{number}" for number in range(1, 5)]
        targets = playrunner.review(*names, "--provider=rules")["targets"]
        assert [it["verdict"] for it in targets] == ["RULES_PASSED"] * 4
        assert len(index.requests) == 1
        assert outcomes(summary(playrunner, "--branch=acme/shop@main", "--provider=rules")) == [
            "pass"
        ]
        assert len(index.requests) == 2


def test_two_runs_at_once_set_up_once(review, repo, index):
    change(
        repo,
        {**environment(download(f"{index.url}/files/{WHEEL}"), "sleep 1"), **checklist("ls file")},
    )
    repo.commit({"more.py": ""})
    with ThreadPoolExecutor() as pool:
        both = list(pool.map(lambda sha: outcomes(review("--sha", sha)), ["HEAD", "HEAD~"]))
    assert both == [["pass"]] * 2 and len(index.requests) == 1


@pytest.mark.parametrize("damage", ["cut", "altered", "old"])
def test_a_torn_or_old_cache_is_made_again(review, repo, index, playrunner, damage):
    change(repo, project(index))
    review()
    [snapshot] = cached(playrunner)
    data = snapshot.read_bytes()
    if damage == "old":
        os.utime(snapshot, (0, time.time() - 8 * 86400))
    else:
        snapshot.write_bytes(data[:999] if damage == "cut" else data.replace(b"lower", b"upper"))
    change(repo, {})
    found = review()
    assert outcomes(found) == ["pass"] and len(index.requests) == 2 and len(cached(playrunner)) == 1
    assert ("was damaged" in str(found["notes"])) == (damage != "old")


def test_the_cache_keeps_to_its_size_and_leaves_other_files(review, repo, tmp_path):
    (cache := tmp_path / "cache").mkdir()
    (cache / "mine.lock").write_text("kept")
    os.utime(cache / "mine.lock", (0, 0))
    for number in range(3):
        setup = environment(f"head -c 1200000 /dev/urandom >~/{number}")
        change(repo, {**setup, **checklist(f"test -e ~/{number}")})
        found = review(sandbox_cache_dir=cache, sandbox_cache_mib=3, sandbox_environment_mib=2)
        assert outcomes(found) == ["pass"]
    assert len(list(cache.glob("*.snapshot"))) == 2 and (cache / "mine.lock").exists()


BAD_SETUPS = {
    "fails": (["echo no such package; false && true", "true"], "exit code 1.* no such package"),
    "hangs": (["sleep 987"], "stopped after 3s"),
    "writes one endless file": (["cat /dev/zero >large"], "wrote more than 20 MiB"),
    "writes endless files": (
        ["while :; do head -c 9000000 /dev/zero >/var/tmp/$RANDOM; sleep 0.1; done"],
        "wrote more than 20 MiB",
    ),
}


@pytest.mark.parametrize("name", BAD_SETUPS)
@pytest.mark.parametrize("backend", ["bubblewrap", "container"], indirect=True)
def test_a_bad_setup_is_a_gap_and_the_findings_are_kept(
    backend, playrunner, repo, model, tmp_path, name
):
    setup, cause = BAD_SETUPS[name]
    repo.commit({**environment(*setup), **checklist(f"touch {tmp_path}/on-the-host")})
    commit_defect(repo)
    model.answer = reporting(division(severity="Minor"))
    limits = {"sandbox_environment_mib": 20, "sandbox_setup_timeout": 3 if name == "hangs" else 60}
    found = summary(playrunner, "--repo", repo, "-e", json.dumps(limits), code=1)
    [gap] = found["gaps"]
    assert re.search(cause, " ".join(gap.split())), gap
    assert found["verdict"] == "INCOMPLETE" and len(found["findings"]) == 1
    assert outcomes(found) == ["not_run"] and not (tmp_path / "on-the-host").exists()
    assert not list(playrunner.home.glob(".cache/playrunner/environments-v1/*.*.*"))


def test_a_cache_that_cannot_be_written_is_a_gap(review, repo):
    change(repo, {**environment("true"), **checklist("true")})
    assert "Set sandbox_cache_dir" in review(code=1, sandbox_cache_dir="/dev/null/a")["gaps"][0]


def test_a_repository_chooses_only_among_the_operators_images(gateway, review, repo):
    def images(files, **options):
        gateway.misbehave()
        change(repo, files)
        found = review(sandbox_image="own", **options)
        calls = gateway.calls("CreateSandbox")
        return {it["request"]["spec"]["template"]["image"] for it in calls}, found

    container = '\ufeff// For editors\n{"image": "dev:1", "customizations": {},}'
    used, found = images({".devcontainer/devcontainer.json": container, **checklist("true")})
    assert used == {"own"} and "dev:1 was not used" in str(found["notes"])
    assert images({}, sandbox_images="dev:*")[0] == {"dev:1"}
    used, found = images(environment("true", image="tools:2"), sandbox_images="dev:*", code=1)
    assert not used and "tools:2, which is not allowed" in found["gaps"][0]
    assert images({}, sandbox_images="dev:*, tools:2")[0] == {"tools:2"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("environment: {setup: a, hosts: [a]}", "unknown field `hosts`"),
        ("environment: python:3.13", "expected `image` and `setup`"),
        ("environment: {image: 'a b'}", "not the name of an image"),
        ("environment:\n  setup:\n    - echo a: b", "Quote a command"),
    ],
)
def test_a_malformed_environment_names_its_fault(playrunner, repo, text, cause):
    change(repo, {".playrunner.yml": text})
    done = playrunner("review", "--repo", repo, "--provider=rules", "--sandbox", code=1)
    assert cause in " ".join((done.stdout + done.stderr).split())


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffenvironment:\r\n  setup: |\r\n    cd ~\r\n    export A=1\r\n",
        "environment:\n  image:\n  setup: export A=1\n",
        "environment:\n  setup:\n    - true\n    - export A=1\n",
    ],
)
def test_an_environment_is_read_as_people_write_it(review, repo, text):
    change(repo, {".playrunner.yml": text, **checklist("test $A = 1 -a -e notes.py")})
    assert outcomes(review()) == ["pass"]
