"""The crates are those of docs/architecture.md, and keep its boundaries."""

import re
import tomllib

from support.tools import ROOT

MANIFESTS = [ROOT / "runner/cli/Cargo.toml", *ROOT.glob("runner/*/*/Cargo.toml")]
USES = {it.parent.name: tomllib.loads(it.read_text()).get("dependencies", {}) for it in MANIFESTS}
HALF = {it.parent.name: it.parent.parent.name for it in MANIFESTS}
EDGES = {
    (crate, used.removeprefix("playrunner-"))
    for crate, uses in USES.items()
    for used in uses
    if used.startswith("playrunner-")
}


def test_the_page_lists_every_crate():
    page = (ROOT / "docs/architecture.md").read_text()
    assert sorted(re.findall(r"^\| `(\w+)` \|", page, re.M)) == sorted(USES)


def test_one_edge_joins_the_halves_and_the_base_knows_neither():
    inner = {(crate, used) for crate, used in EDGES if crate != "cli" and HALF[used] != "base"}
    assert {it for it in inner if HALF[it[0]] != HALF[it[1]]} == {("worker", "run")}


def test_the_lower_crates_know_nothing_of_their_callers():
    assert not [it for it in EDGES if it[0] in ("llm", "rules") and HALF[it[1]] == "review"]
    assert not EDGES & {("engine", "forge"), ("engine", "settings")}
    assert [crate for crate, uses in USES.items() if "clap" in uses] == ["cli"]
