"""Definitions, references and reachability, as a verifier calls them."""

import pytest

from support.stub_model import Call, finding, reporting, results

SHOP = {
    "cart.py": "class Cart:\n    def total(self):\n        return 1\n",
    "order.py": "class Order:\n    def total(self):\n        return 2\n\n"
    "def pay(cart):\n    # total is rounded\n    return cart.total() + subtotal\n",
}

# Each returns early under `missing`, and reaches `work` only where `ready` is false.
GUARDED = {
    "a.py": "def run(x):\n if missing(x):\n  return\n if ready(x):\n  return 2\n else:\n  work()\n",
    "a.go": "package a\nfunc run() {\n if missing() {\n  return\n }\n if ready() {\n  return 2\n"
    " } else {\n  work()\n }\n}\n",
    "a.rs": "fn run() {\n if missing() {\n  return;\n }\n if ready() {\n  return 2;\n"
    " } else {\n  work();\n }\n}\n",
    "a.ts": "function run() {\n if (missing()) {\n  return\n }\n on(() => { return 2 })\n"
    " if (ready()) {\n  return 2\n } else {\n  work()\n }\n}\n",
    "A.java": "class A {\nvoid run() {\n if (missing()) {\n  return;\n }\n if (ready()) {\n"
    "  return 2;\n } else {\n  work();\n }\n}\n}\n",
    "a.c": "int run(void) {\n if (missing()) {\n  return 0;\n }\n if (ready()) {\n  return 2;\n"
    " } else {\n  work();\n }\n}\n",
    "a.rb": "def run\n if missing\n  return\n end\n if ready\n  return 2\n else\n"
    "  work()\n end\nend\n",
    "a.sh": "run() {\n if missing; then\n  return\n fi\n if ready; then\n  return 2\n"
    " else\n  work\n fi\n}\n",
}


@pytest.fixture
def ask(playrunner, repo, model):
    """What one function call returns in a repository with these files."""

    def call(files, name, **arguments):
        repo.commit(files)
        repo.commit({"change.txt": "a changed line\n"})
        scripted = reporting(finding("change.txt", 1, "a changed line"))

        def answer(stage, request):
            asks = stage == "verify" and not results(request)
            return Call(name, arguments) if asks else scripted(stage, request)

        model.answer = answer
        playrunner("review", "--repo", repo, code=2)
        return results(model.requests("verify")[-1])[0]

    return call


def test_definitions_of_a_type_leave_out_its_namesakes(ask):
    answer = ask(SHOP, "find_definitions", symbol="Order.total()")
    assert "return 2" in answer and "return 1" not in answer
    assert "cart.total()" not in answer and "[cut" not in answer


def test_a_long_definition_is_whole_across_conditions_and_beside_huge_data(ask):
    body = "  step();\n" * 120 + "#ifdef X\n  if (a) {\n#else\n  if (b) {\n#endif\n  }\n"
    files = {"a.c": f"API(int) run(void) {{\n{body}  return LAST;\n}}\n", "big.po": "x\n" * 600_000}
    answer = ask(files, "find_definitions", symbol="run")
    assert "return LAST" in answer and "cut" not in answer


def test_references_name_their_function_and_put_comments_last(ask):
    answer = ask(SHOP, "find_references", symbol="total")
    assert "order.py (in `pay`)\n7:     return cart.total() + subtotal" in answer
    assert answer.rstrip().endswith("# total is rounded")


def test_an_unknown_symbol_is_told_apart_from_a_cut_answer(ask):
    assert ask(SHOP, "find_references", symbol="tota").strip() == "Nothing found."


def test_ten_thousand_references_are_cut_and_say_so(ask):
    callers = {f"user_{n}.py": f"log_event({n})\n" * 50 for n in range(200)}
    answer = ask(callers, "find_references", symbol="log_event")
    assert "[cut" in answer and len(answer) < 16_000


@pytest.mark.parametrize("path", GUARDED)
def test_a_trace_lists_conditions_exits_and_callers(ask, path):
    line = next(n for n, text in enumerate(GUARDED[path].split("\n"), 1) if "work" in text)
    files = {path: GUARDED[path], "main.txt": "run(5)\n"}
    answer = ask(files, "trace_reachability", path=path, line=line)
    conditions, exits = answer.split("Earlier exits")
    assert any("ready" in row and "when this is false" in row for row in conditions.split("\n"))
    assert any("return" in row and "missing" in row for row in exits.split("\n"))
    assert "return 2" not in exits and "run(5)" in exits


@pytest.mark.parametrize(
    ("path", "line", "expected"),
    [
        ("a.py", 3, "2: raise Stop  [always"),
        ("a.py", 9, "has lines 1 to 3"),
        ("b.py", 1, "not a readable source file"),
        ("change.txt", 1, "cannot be traced"),
    ],
)
def test_a_trace_says_what_is_dead_or_cannot_be_traced(ask, path, line, expected):
    files = {"a.py": "def run():\n    raise Stop\n    work()\n"}
    assert expected in ask(files, "trace_reachability", path=path, line=line)
