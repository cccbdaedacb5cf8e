"""The dry run, the ceiling on input tokens, and what is left out of large requests."""

import re
import shutil

import pytest

from support.binary import BINARY
from support.forge_flaws import source, spotting
from support.forge_stand_in import GitHub
from support.jobs_controller import REVIEW, Job
from support.reviews import DIVISION, by_stage, commit_defect, division, github_token, reviewed
from support.stub_model import Call, finding, reporting, results, verdict

PRICED = (
    "--model=priced",
    '-e{"agent_pricing": {"priced": {"input_per_million": 2, "output_per_million": 10}}}',
)
NOTHING = {"calls": 0, "input_tokens": 0, "cost_usd": 0}


def limit(tokens):
    return f"-ereview_max_input_tokens={tokens}"


def sent(model):
    return sum(len(body) // 4 for _, body in model.calls)


def stages(model):
    return sorted(stage for stage, _ in model.calls)


def kept(playrunner):
    return {path: path.read_bytes() for path in playrunner.home.rglob("*") if path.is_file()}


def lines(name, count):
    return "".join(f"{name}_{n} = compute({n}, 'some words')\n" for n in range(1, count + 1))


@pytest.fixture
def github(tmp_path, playrunner):
    with GitHub(tmp_path / "github") as server:
        playrunner.env.update(server.env)
        yield server


def test_a_dry_run_estimates_the_lenses_and_leaves_nothing(playrunner, model, repo):
    commit_defect(repo)
    run = playrunner.review("--repo", repo, "--dry-run", "--sandbox", *PRICED)
    [target] = run["targets"]
    estimate = target["estimate"]
    assert (target["verdict"], target["score"], run["dry_run"]) == ("SKIPPED", None, True)
    assert (model.calls, list(playrunner.home.iterdir())) == ([], [])
    assert run["estimate"] == estimate
    assert estimate["cost_usd"] == pytest.approx((estimate["input_tokens"] * 2 + 4000 * 10) / 1e6)

    assert not reviewed(playrunner, repo, *PRICED)["cache_hit"]
    assert estimate["calls"] == len(model.calls) == 2
    assert estimate["input_tokens"] == pytest.approx(sent(model), rel=0.1)


def test_every_part_and_pass_is_counted(playrunner, model, repo):
    repo.commit({f"{name}.py": lines(name, 600) for name in "abc"})
    options = ("-ereview_passes=2", "-ereview_context_window=32000")
    estimate = reviewed(playrunner, repo, "-ereview_dry_run=true", *options)["estimate"]
    reviewed(playrunner, repo, *options)
    assert estimate["calls"] == len(model.calls) > 4
    assert estimate["input_tokens"] == pytest.approx(sent(model), rel=0.1)


def test_a_review_that_would_be_reused_costs_nothing(playrunner, model, repo):
    commit_defect(repo)
    reviewed(playrunner, repo)
    before = kept(playrunner)
    target = reviewed(playrunner, repo, "--dry-run")
    assert (target["estimate"], target["verdict"]) == (NOTHING, "SKIPPED")
    assert reviewed(playrunner, repo, "--dry-run", "--force")["estimate"]["calls"] == 2
    playrunner("review", "--dry-run", "--provider", "nobody", code=1)
    assert kept(playrunner) == before


@pytest.mark.parametrize("provider", ["claude", "openai", "gemini"])
def test_a_dry_run_needs_no_key(playrunner, repo, provider):
    commit_defect(repo)
    text = playrunner("review", "--repo", repo, "--dry-run", "--provider", provider).stdout
    assert re.search(r"^total: 2 calls, \d+ input tokens, \$0\.\d+, for 1 target$", text, re.M)
    assert "nothing was reviewed" in text and re.search(r"prices are those of \d{4}-", text)


def test_an_unknown_price_is_null_and_says_how_to_give_one(playrunner, model, repo):
    commit_defect(repo)
    arguments = ("--dry-run", "--model", "homemade")
    assert reviewed(playrunner, repo, *arguments)["estimate"]["cost_usd"] is None
    text = playrunner("review", "--repo", repo, *arguments).stdout
    assert "price of homemade is unknown" in text and "`agent_pricing`" in text


@pytest.mark.parametrize("format", ["agent", "markdown", "html", "sarif", "codequality"])
def test_no_format_reads_as_a_clean_review(playrunner, model, repo, format):
    commit_defect(repo)
    text = playrunner("review", "--repo", repo, "--dry-run", "--format", format).stdout
    assert "dry run: nothing was reviewed" in text


def test_a_fix_is_not_dry_run(playrunner, model, repo):
    commit_defect(repo)
    done = playrunner("fix", "--repo", repo, "-ereview_dry_run=true", code=1)
    assert "not a fix" in done.stdout + done.stderr and not model.calls


def test_a_sweep_is_estimated_and_nothing_is_posted(playrunner, model, github):
    project = github.project("acme/shop", source())
    old, new = project.pull(source(race=12)), project.pull(source(leak=20))
    playrunner.review(old.url, "--post")
    model.calls.clear()
    shutil.rmtree(playrunner.home / "reviews")
    run = playrunner.review("--org", "acme", "--post", "--dry-run")
    reused, due = (target["estimate"] for target in run["targets"])
    assert (reused, due["calls"], run["estimate"]) == (NOTHING, 2, due)
    assert (model.calls, new.comments, new.statuses) == ([], [], [])
    assert not (playrunner.home / "reviews").exists()


def test_a_job_s_dry_run_never_concludes_in_success(playrunner, model, github, tmp_path):
    pull = github.project("acme/shop", source()).pull({"a.py": "a = 1\n"})
    variables = {"review_orgs": [f"{github.url}/acme"], "review_dry_run": True}
    job = Job(tmp_path / "job", variables, {}, playbook=REVIEW)
    result = job.run([BINARY, "worker"], playrunner.env)
    assert result.status == "successful" and "total: 2 calls" in result.text, result.text
    published = result.data("playbook_on_stats")[-1]["artifact_data"]["plaibook_ci"]
    [target] = published["targets"]
    assert (published["check_conclusion"], published["last_run_file"]) == ("failure", None)
    assert (target["verdict"], target["estimate"]["calls"]) == ("SKIPPED", 2)
    assert (model.calls, pull.comments) == ([], [])


def test_lenses_past_the_ceiling_are_never_asked(playrunner, model, repo):
    commit_defect(repo)
    foreseen = reviewed(playrunner, repo, "--dry-run", limit(100))
    needed = foreseen["estimate"]["input_tokens"]
    assert "would be incomplete" in foreseen["notes"][-1]
    target = reviewed(playrunner, repo, limit(needed - 1), code=1)
    [gap] = target["gaps"]
    assert (target["verdict"], target["coverage"]["reviewed"], model.calls) == (
        "INCOMPLETE",
        [],
        [],
    )
    assert f"{needed} input tokens, and `review_max_input_tokens` is {needed - 1}" in gap
    assert reviewed(playrunner, repo, limit(needed))["verdict"] == "READY_FOR_HUMAN_REVIEW"
    assert reviewed(playrunner, repo, limit(1))["cache_hit"]


def test_the_rules_still_block_past_the_ceiling(playrunner, model, repo):
    repo.commit({"deploy.py": f'TOKEN = "{github_token()}"\n'})
    target = reviewed(playrunner, repo, limit(1), code=2)
    assert (target["verdict"], len(target["gaps"]), model.calls) == ("NEEDS_CHANGES", 1, [])


@pytest.mark.parametrize("requests", [2, 3, 4])
def test_the_running_total_stops_and_a_higher_ceiling_resumes(playrunner, model, repo, requests):
    def verify(asked):
        more = len(results(asked)) < 2
        return Call("read_file", {"path": "stats.py"}) if more else verdict(DIVISION)

    commit_defect(repo)
    model.answer = by_stage(review=[division()], verify=verify)
    # Under a low limit, the lenses get no turns for look-ups.
    reviewed(playrunner, repo, "-ereview_output_base=elsewhere", limit(30_000), code=2)
    whole = sorted(model.calls)
    ceiling = sum(len(body) // 4 for _, body in model.calls[:requests]) + 500
    model.calls.clear()
    for _ in range(2):
        stopped = reviewed(playrunner, repo, limit(ceiling), code=2)
        assert len(model.calls) == requests and sent(model) <= ceiling
    assert "`review_max_input_tokens`" in stopped["gaps"][0]
    [replayed] = playrunner.review("--replay", stopped["run_dir"], code=2)["targets"]
    assert replayed["gaps"] == stopped["gaps"]

    target = reviewed(playrunner, repo, limit(0), code=2)
    assert (target["gaps"], target["findings"][0]["evidence_status"]) == ([], "verified")
    assert sorted(model.calls) == whole


def test_a_posted_review_resumes_too(playrunner, model, github):
    pull = github.project("acme/shop", source()).pull(source(race=12))
    model.answer = spotting()
    options = (pull.url, "--post", "--no-sandbox")
    needed = playrunner.review(*options, "--dry-run")["estimate"]["input_tokens"]
    playrunner.review(*options, limit(needed + 1000), code=1)
    assert stages(model) == ["review", "security"]
    assert "review_max_input_tokens" in pull.comments[0].body
    [target] = playrunner.review(*options)["targets"]
    assert (target["gaps"], stages(model)) == ([], ["review", "security", "verify"])


def test_a_long_deleted_file_is_shown_by_its_head(playrunner, model, repo):
    repo.commit({"long.py": lines("long", 500), "short.py": lines("short", 20)})
    repo.commit({"long.py": None, "short.py": None})
    model.answer = reporting(finding("long.py", 1, "long_400 = compute(400, 'some words')"))
    [found] = reviewed(playrunner, repo, code=2)["findings"]
    prompt = model.prompt("review")
    assert "all 500 lines removed" in prompt and "-long_3 = " in prompt and "-short_20 = " in prompt
    assert "long_100 " not in prompt
    assert (found["grounded"], found["line"]) == (True, 400)


def test_verify_gets_what_is_around_a_finding_of_a_large_part(playrunner, model, repo):
    repo.commit({"a.py": lines("a", 1500), "b.py": lines("b", 1500)})
    model.answer = reporting(finding("b.py", 700, "b_700 = compute(700, 'some words')"))
    target = reviewed(playrunner, repo, code=2)
    prompt = model.prompt("verify")
    assert "+b_670 = " in prompt and "+b_730 = " in prompt
    assert "b_500 " not in prompt and "a_700 " not in prompt
    [replayed] = playrunner.review("--replay", target["run_dir"], code=2)["targets"]
    assert (replayed["gaps"], replayed["findings"]) == ([], target["findings"])


def test_verify_keeps_a_small_part_whole(playrunner, model, repo):
    repo.commit({"a.py": lines("a", 200), "b.py": lines("b", 200)})
    model.answer = reporting(finding("b.py", 7, "b_7 = compute(7, 'some words')"))
    reviewed(playrunner, repo, code=2)
    assert "+a_200 = " in model.prompt("verify")
