"""A small change with a real defect, and shorthand for reviewing it."""

from support.stub_model import finding

BEFORE = "def mean(values):\n    return 0\n"
AFTER = """def mean(values):
    total = sum(values)
    # The caller never passes an empty list.
    return total / len(values)
"""
DIVISION = "return total / len(values)"


def commit_defect(repo):
    repo.commit({"stats.py": BEFORE, "README.md": "Every list has members.\n"}, "Start")
    return repo.commit({"stats.py": AFTER}, "Compute the mean")


def division(**fields):
    defaults = {"file": "stats.py", "line": 4, "evidence": DIVISION}
    description = "An empty list makes mean divide by zero."
    return finding(**{**defaults, "description": description, **fields})


def github_token():
    """Built here, so that this repository holds no token for a scanner to find."""
    return "gh" + "p_" + "x7Kq2Lm9Zr4Tn8Vb1Wc6Yd3Fg5Hj0PsAeUiO"


def reviewed(playrunner, repo, *args, **options):
    """The one target of a review of `repo`, with its summary's fields."""
    (target,) = playrunner.review("--repo", repo, *args, **options)["targets"]
    return target


def by_stage(**answers):
    """A model that gives each named stage its answer, or calls it with the request."""

    def answer(stage, request):
        given = answers.get(stage, {"findings": []})
        given = given(request) if callable(given) else given
        return {"findings": given} if isinstance(given, list) else given

    return answer
