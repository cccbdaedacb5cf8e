"""Every output format and every `--help`, whole. Read the diff of `expected/` when one changes."""

import json
import re

import pytest

from support import tools
from support.binary import BINARY
from support.eval_cases import add_case, at, scripted, write_cases
from support.fix_model import PAGES, PROJECT, script
from support.forge_stand_in import GitHub
from support.jobs_controller import Job
from support.procedure_project import HELD, Project
from support.reviews import AFTER, BEFORE, DIVISION, division, github_token
from support.stub_model import finding, text_of, verdict

SUFFIXES = {"yaml": "yml", "markdown": "md", "html": "html", "text": "txt", "agent": "txt"}
FORMATS = [*SUFFIXES, "json", "sarif", "codequality"]
BASE = {
    "stats.py": BEFORE,
    "CHECKLIST.md": "# Style\n```\ngrep -c def stats.py\ngrep -q Copyright stats.py\n```\n",
    ".playrunner.yml": "allow:\n  - path: demo.py\n",
}
CHANGE = {
    "stats.py": AFTER,
    "demo.py": f'token = "{github_token()}"\n',
    "poetry.lock": "pinned\n",
    "tool": "\0\x01\x02" * 40,
}


def one_of_each(stage, request):
    """A blocker, a Minor finding, a refuted one and a retracted one."""
    total, head = "total = sum(values)", "def mean(values):"
    if stage == "verify":
        claim = text_of(request["messages"][-1]).rpartition("<finding")[2]
        return verdict(DIVISION) if DIVISION in claim else verdict(total, "refuted")
    found = [
        division(replacement="    return total / len(values) if values else 0"),
        finding(
            "stats.py", 1, head, lens="Quality", severity="Minor", description="No <b>doc</b>."
        ),
        finding("stats.py", 2, total, description="The sum may overflow."),
        finding("stats.py", 2, total, description="Slow", fix="No fix needed."),
    ]
    return {"findings": found if stage == "review" else []}


@pytest.fixture
def change(repo, model, playrunner):
    repo.commit(BASE, "Start")
    repo.commit(CHANGE, "Compute the mean")
    model.answer = one_of_each
    playrunner.env["ANSIBLE_REVIEW_MODEL"] = "gpt-5.6"
    # One call at a time, so that they are recorded in one order.
    return ["--repo", repo, "-ereview_model_concurrency=1"]


def commands(playrunner, *words):
    text = playrunner(*words, "--help", env={"COLUMNS": 100}).stdout
    yield words, text
    listed = text.partition("Commands:\n")[2].partition("\n\n")[0]
    runners = re.search(r"--help:\n  (.*)", text)
    for name in re.findall(r"^  (\S+)", listed, re.M) + (runners[1].split(", ") if runners else []):
        if name != "help":
            yield from commands(playrunner, *words, name)


def test_help(playrunner, snapshot):
    for words, text in commands(playrunner):
        snapshot(f"help/{'-'.join(['playrunner', *words])}.txt", text)


@pytest.mark.parametrize("format", FORMATS)
def test_a_review(playrunner, change, snapshot, format):
    done = playrunner("review", *change, "--format", format, code=2)
    text = re.sub(r"(?s)(<(style|script)>).*?(</\2>)|sha256-[\w+/=]+", r"\1\3", done.stdout)
    snapshot(f"review/{format}.{SUFFIXES.get(format, 'json')}", text)
    snapshot("review/stderr.txt", done.stderr)


def test_what_the_model_is_sent(playrunner, change, model, snapshot):
    playrunner("review", *change, "-ereview_explore_max_turns=1", code=2)
    first = model.requests("security")[0]
    snapshot("model/functions.json", json.dumps(first["tools"], indent=1) + "\n")
    for stage in ("security", "review", "explore", "verify"):
        messages = model.requests(stage)[0]["messages"][0 if stage == "security" else 1 :]
        snapshot(f"model/{stage}.md", "\n\n".join(map(text_of, messages)) + "\n")


def test_a_sweep_and_its_posts(playrunner, change, snapshot, tmp_path):
    with GitHub(tmp_path / "github") as github:
        project = github.project("acme/shop", BASE)
        pull = project.pull(CHANGE)
        project.pull({"a.py": "a = 1\n"}).check("unit", "failure")
        sweep = ("--org", f"{github.url}/acme", "--post", "--no-sandbox", change[-1])
        table = playrunner("review", *sweep, env=github.env, code=1).stdout
    posts = "\n\n-----\n\n".join(comment.body for comment in pull.all_comments)
    status = json.dumps({**project.statuses[-1], "sha": None}, indent=1)
    snapshot("sweep/table.txt", table)
    snapshot("sweep/posts.md", f"{posts}\n\n-----\n\n{status}\n".replace(pull.head[:7], "HEAD"))


def test_a_review_as_a_job(playrunner, change, repo, snapshot, tmp_path):
    variables = {"repo_path": str(repo), "review_model_concurrency": "1"}
    worker = [BINARY, "worker", "--private-data-dir", tmp_path / "node"]
    result = Job(tmp_path / "job", variables).run(worker, playrunner.env)
    events = "".join(f"{event['event']}\n" for event in result.events)
    snapshot("job/output.txt", f"{result.text}\n")
    snapshot("job/events.txt", events)
    snapshot("job/plaibook_ci.json", json.dumps(result.verdict, indent=1) + "\n")


@pytest.mark.parametrize("format", ["text", "markdown", "json"])
def test_a_fix(playrunner, repo, model, snapshot, format):
    tools.apt("bwrap", "bubblewrap")
    repo.commit({**PROJECT, "CHECKLIST.md": "```\ngrep -c def pages.py\n```\n"})
    repo.commit({"pages.py": PAGES})
    plan = {
        "diagnosis": "Floor division drops the remainder.",
        "files": [{"path": "tests/last_page.sh", "content": "grep -c -e '-(-total' pages.py\n"}],
        "command": "sh tests/last_page.sh",
    }
    model.answer = script(plans=[plan])
    done = playrunner("fix", "--repo", repo, "--format", format, "-ereview_model_concurrency=1")
    snapshot(f"fix/{format}.{SUFFIXES.get(format, 'json')}", done.stdout)


@pytest.mark.parametrize("format", ["text", "json", "html"])
def test_an_evaluation(playrunner, repo, model, snapshot, tmp_path, format):
    repo.commit({"README": "A project.\n"})
    model.answer = scripted(review=[at("alpha", 5), at("beta", 30)])
    cases = [add_case(repo, "alpha", 5), add_case(repo, "beta", 9)]
    path = write_cases(tmp_path / "cases.jsonl", cases)
    done = playrunner("eval", path, "--format", format, "-j1", "-ereview_model_concurrency=1")
    snapshot(f"eval/{format}.{SUFFIXES.get(format, 'json')}", done.stdout)


def test_a_playbook(playrunner, snapshot, tmp_path):
    project = Project(playrunner, tmp_path / "site")
    project.tasks("""
        - name: Look
          debug: {msg: "{{ greeting | default('hello') }}"}
        - name: Stumble
          fail: {msg: It broke}
          ignore_errors: true
        - name: Deploy
          note: deployed
    """)
    for command in ("inspect", "graph", "lint", "emit"):
        snapshot(f"playbook/{command}.txt", project("procedure", command, "site.yml").stdout)
    held = project.play("--gate", "Deploy", "--format", "agent", code=HELD)
    snapshot("playbook/held.txt", re.sub(r"(?m)^(LOG \| ).*", r"\1PATH", held.stdout))
