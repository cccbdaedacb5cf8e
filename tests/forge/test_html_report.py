"""The HTML report, in a real browser."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from support import tools
from support.forge_flaws import FLAWS, flaw, source, spotting
from support.stub_model import finding

HOSTILE = (
    "</script></pre></details><script>injected=1</script><img src=x onerror=injected=1>"
    '" onmouseover="injected=1" \'><svg onload=injected=1>{{ 7 * 7 }}'
)
OUR_ELEMENTS = re.compile("a|article|b|bdi|code|details|div|h3|li|p|pre|span|summary|ul")


@pytest.fixture
def browse(tmp_path):
    def run(page, *steps):
        python = tools.venv("browser") / "python"
        script = tools.ROOT / "tests/support/forge_browser.py"
        command = [python, "-P", script, tools.apt("chromium"), page, tmp_path, json.dumps(steps)]
        seen = json.loads(subprocess.check_output(command))
        assert seen["requests"] == [Path(page).as_uri()] and seen["complaints"] == []
        return seen

    return run


def test_a_sweep_ends_with_a_table_and_a_page_that_filters(gitlab, pods, model, browse):
    shop, till = (gitlab.project(f"acme/{name}", source()) for name in ("shop", "till"))
    shop.pull(source(race=12, leak=40), title="Count orders as they arrive")
    shop.pull({"notes.py": "fine = True\n", "Cargo.lock": "# generated\n"}, title="Tidy up")
    markup = {"<img src=x>.py": f"text = {HOSTILE!r}\n"}
    till.pull(markup, title=HOSTILE)
    till.pull(source(zero=5), title="Average the basket").check(
        HOSTILE, "failed", target_url="javascript:injected=1"
    )
    broken = till.pull(source(zero=6), title="Round totals")
    till.git("update-ref", "-d", broken.ref)
    [(path, code)] = markup.items()
    fields = dict.fromkeys(("description", "fix", "replacement"), HOSTILE)
    hostile = spotting(finding(path, 1, code.strip(), severity="Nit", **fields))
    plain = spotting(fix="Take `self.lock` first.", replacement="with self.lock:\n    count += 1")
    model.answer = lambda stage, asked: (hostile if path in str(asked) else plain)(stage, asked)

    done = pods.new()("review", "--no-sandbox", "--org", f"{gitlab.url}/acme", code=1)
    assert re.search(r"NEEDS_CHANGES .* acme/shop#1", done.stdout)
    [page] = re.findall(r"/\S+\.html", done.stdout + done.stderr)
    seen = browse(
        page,
        ["select_option", "[name=project]", "acme/till"],
        ["check", "[value=Major]"],
        ["select_option", "[name=project]", ""],
        ["uncheck", "[value=Major]"],
        ["fill", "[name=text]", "socket"],
        ["fill", "[name=text]", ""],
        ["click", "summary:has-text('acme/till#2')"],
    )
    light, dark = seen["light"], seen["dark"]
    assert light["targets"][:2] == ["acme/shop#1", "acme/till#3"] and len(light["targets"]) == 5
    assert ["12", flaw("race") + "\n"] in light["flagged"] and FLAWS["race"] in light["text"]
    assert re.search(r"2\nReady for review\n1\nSkipped\n\$0\.\d+", light["text"])
    assert light["colours"][0] != dark["colours"][0] and light["colours"][1] != dark["colours"][1]
    assert not seen["phone"]["overflows"]

    by_project, by_both, by_severity, _, by_text, _, last = seen["steps"]
    assert sorted(by_project["targets"]) == ["acme/till#1", "acme/till#2", "acme/till#3"]
    assert by_both["targets"] == [] and "Nothing matches" in by_both["text"]
    assert (by_severity["targets"], by_severity["severities"]) == (["acme/shop#1"], ["Major"] * 2)
    assert by_text["flagged"] == [["40", flaw("leak") + "\n"]]

    assert last["text"].count(HOSTILE) >= 5 and path in last["text"] and not last["injected"]
    assert all(map(OUR_ELEMENTS.fullmatch, last["elements"]))
    assert all(link.startswith(gitlab.url) for link in last["links"])


def test_the_same_page_serves_a_single_review(playrunner, repo, model, browse, tmp_path):
    repo.commit(source())
    commit = repo.commit(source(race=12))
    model.answer = spotting()
    page = tmp_path / "review.html"
    page.write_text(playrunner("review", "--format", "html", cwd=repo.path, code=2).stdout)
    seen = browse(page)["light"]
    assert seen["title"] == f"Review of project#{commit[:7]}"
    assert seen["flagged"] == [["12", flaw("race") + "\n"]]
