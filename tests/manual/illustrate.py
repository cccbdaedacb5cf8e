"""Runs the tutorial's commands against a real Gitea and a scripted model. See docs/illustrate.

A step is the `sh` block below `<!-- step: NAME -->` in the tutorial. What it prints on stdout
replaces the `text` block below each `<!-- output: NAME -->` in the tutorial and the README.
"""

import json
import re
import subprocess
import tempfile
from pathlib import Path

from support import tools
from support.binary import BINARY, Playrunner, wait_until
from support.forge_gitea import Gitea, Organisation
from support.repos import IDENTITY
from support.stub_model import Json, StubModel, finding, reporting, verdict

DOCS = tools.ROOT / "docs"
TUTORIAL = DOCS / "tutorial.md"
SHOWN_FORGE = "https://git.example.com"
DIVISION = "    return total(prices) / len(prices)"
DEFECT = finding(
    "cart.py",
    6,
    DIVISION,
    description="An empty cart has no prices, so average_price raises ZeroDivisionError.",
    fix="Return 0 for an empty cart.",
    replacement=f"{DIVISION} if prices else 0",
)


class Reader:
    """Someone who follows the tutorial in a new home directory."""

    def __init__(self, home: Path, forge: str) -> None:
        self.shell = Playrunner(home)
        self.env = self.shell.env
        self.env |= {**IDENTITY, "PATH": f"{BINARY.parent}:{self.env['PATH']}"}
        # Fixed dates keep the commits' hashes the same.
        self.env |= dict.fromkeys(["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"], "2026-01-01T12:00Z")
        self.forge, self.checkout = forge, home / "shop"
        self.replacements = {str(home): "~", forge: SHOWN_FORGE}
        self.replacements[forge.removeprefix("http://")] = SHOWN_FORGE.removeprefix("https://")

    def follow(self, step: str, code: int = 0) -> str:
        """Runs a step, expects this exit code, and writes its output into the manual."""
        [script] = re.findall(
            rf"<!-- step: {step} -->\n```sh\n(.*?)```", TUTORIAL.read_text(), re.DOTALL
        )
        script = script.replace(SHOWN_FORGE, self.forge)
        place = self.checkout if self.checkout.exists() else None
        output: str = self.shell("-ec", script, program="bash", cwd=place, code=code).stdout
        for real, shown in self.replacements.items():
            output = output.replace(real, shown)
        block = re.compile(rf"(<!-- output: {step} -->\n```text\n).*?(?=```)", re.DOTALL)
        for page in (TUTORIAL, tools.ROOT / "README.md"):
            page.write_text(block.sub(lambda found: found[1] + output, page.read_text()))
        return output

    def photograph(self, url: str, selector: str, name: str) -> None:
        script = [tools.venv("browser") / "python", "-P", Path(__file__).with_name("screenshot.py")]
        arguments = [url, selector, DOCS / "images" / name, json.dumps(self.replacements)]
        subprocess.run([*script, tools.apt("chromium"), *arguments], check=True)


def after_the_repair(stage: str, _: Json) -> Json:
    return verdict(DEFECT["replacement"], "refuted") if stage == "verify" else {"findings": []}


def follow_tutorial(reader: Reader, gitea: Gitea, model: StubModel) -> None:
    reader.follow("repository")
    reader.follow("rules")
    reader.env |= {**model.env, "ANSIBLE_REVIEW_MODEL": "scripted"}
    reader.follow("model", code=2)
    reader.follow("html", code=2)
    reader.photograph((reader.shell.home / "review.html").as_uri(), "body", "html-report.png")

    # Public, so that the browser needs no login.
    Organisation(gitea, "acme")
    gitea.api("PATCH", "/orgs/acme", {"visibility": "public"})
    gitea.api("POST", "/orgs/acme/repos", {"name": "shop"})
    login = gitea.url.replace("://", f"://author:{gitea.tokens['author']}@")
    (reader.shell.home / ".gitconfig").write_text(f'[url "{login}"]\npushInsteadOf = {gitea.url}\n')
    reader.follow("push")
    shop = "/repos/acme/shop"
    wait_until(lambda: not gitea.api("GET", shop)["empty"], "Gitea to notice the push")
    pull = {"head": "average", "base": "main", "title": "Add the average price"}
    gitea.api("POST", f"{shop}/pulls", pull, user="author")

    reader.env |= gitea.env
    reader.follow("post")
    reader.photograph(f"{gitea.url}/acme/shop/pulls/1", ".issue-content-left", "posted-review.png")

    def head() -> str:
        return str(gitea.api("GET", f"{shop}/git/refs/pull/1/head")[0]["object"]["sha"])

    def status() -> str:
        return str(gitea.api("GET", f"{shop}/commits/{head()}/status")["state"])

    assert status() == "failure"
    defective, model.answer = head(), after_the_repair
    reader.follow("repair")
    wait_until(lambda: head() != defective, "the new head")
    reader.follow("post-again")
    assert status() == "success"
    assert len(gitea.api("GET", f"{shop}/issues/1/comments")) == 1


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, StubModel(reporting(DEFECT)) as model:
        (home := Path(scratch, "gitea")).mkdir()
        with Gitea(home).running() as gitea:
            follow_tutorial(Reader(Path(scratch, "home"), gitea.url), gitea, model)
        model.shutdown()


if __name__ == "__main__":
    main()
