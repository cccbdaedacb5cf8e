"""A small project with a real bug, and a scripted model that finds and repairs it."""

import re

from support.stub_model import Call, finding, text_of, verdict

BUG = "return total // size"
REPAIR = "return -(-total // size)"
PAGES = f'''def page_count(total, size):
    """How many pages `total` items fill."""
    {BUG}


def offset(page, size):
    return (page - 1) * size
'''
TEST = """import unittest

from pages import page_count


class Test(unittest.TestCase):
    def test(self):
        self.assertEqual(page_count({}), {})
"""
PROJECT = {
    "CHECKLIST.md": "# Tests\n```\npython3 -m unittest -q tests.test_pages\n```\n",
    "tests/__init__.py": "",
    "tests/test_pages.py": TEST.format("20, 10", 2),
}
FINDING = finding("pages.py", 3, BUG, description="A last page that is not full is left out.")
PLAN = {
    "diagnosis": "Floor division drops the remainder.",
    "files": [{"path": "tests/test_last_page.py", "content": TEST.format("21, 10", 3)}],
    "command": "python3 -m unittest -q tests.test_last_page",
}


def patch(new=REPAIR, old=BUG, path="pages.py", more=()):
    return {"summary": "Round up.", "edits": [{"path": path, "old": old, "new": new}, *more]}


def script(patches=None, plans=None, findings=(FINDING,), in_patch=()):
    """Gives each of `plans` and `patches` in turn, then repeats the last.

    The first review reports `findings`, and a review of a patch reports `in_patch`.
    """
    queues = {"report_plan": list(plans or [PLAN]), "report_patch": list(patches or [patch()])}
    started = []

    def answer(stage, request):
        found = in_patch if started else findings
        asked = text_of([m for m in request["messages"] if m["role"] == "user"][-1])
        if stage == "fix":
            started.append(True)
            prompt = "".join(map(text_of, request["messages"][1:]))
            name = re.search(r"Then call `(report_\w+)`", prompt)[1]
            said = queues[name].pop(0) if len(queues[name]) > 1 else queues[name][0]
            return Call(name, said) if isinstance(said, dict) else said
        if stage == "verify":
            quotes = [it["evidence"] for it in found]
            return verdict(max(quotes, key=asked.rfind))
        return {"findings": list(found) if stage == "review" else []}

    return answer
