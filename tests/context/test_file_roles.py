"""The rules, the summary and the context agree on what a file is for."""

from support.context_briefing import excerpts, related_code
from support.reviews import reviewed

TESTS = ["e2e/offsets.py", "specs/offsets.py", "Tests/offsets.py", "offsets_tests.py"]
SETTINGS = [
    "group_vars/testing/vault.yml",
    "host_vars/docs-01.yml",
    "host_vars/shop.example",
    "inventories/test/group_vars/all.yml",
    "roles/docs/defaults/main.yml",
    "test/group_vars/all.yml",
]


def test_a_host_or_an_environment_is_no_test_and_no_document(playrunner, repo):
    repo.commit({"README.md": "Servers.\n"})
    line = 'db_password = "' + "q7Vn2LxR" + '9tKw4Zp8"\n'
    repo.commit(
        dict.fromkeys(TESTS, line) | dict.fromkeys(SETTINGS, line.replace(" =", ":")),
    )
    target = reviewed(playrunner, repo, "--provider=rules", code=None)
    assert sorted(finding["file"] for finding in target["findings"]) == SETTINGS
    assert target["diff_categories"]["tests"] == sorted(TESTS)
    assert target["diff_categories"]["docs"] == []


def test_the_context_knows_the_same_tests(playrunner, repo, model):
    callers = dict.fromkeys([*TESTS, "cart.py"], "import tax\n\ntax.rate(1)\n")
    repo.commit({"tax.py": "def rate(a):\n    pass\n", **callers})
    repo.commit({"tax.py": "def rate(a, b):\n    pass\n"})
    reviewed(playrunner, repo)
    verbs = {it.path: it.why.split()[0] for it in excerpts(related_code(model))}
    assert verbs == dict.fromkeys(TESTS, "tests") | {"cart.py": "calls"}
