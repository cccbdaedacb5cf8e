"""The arithmetic, on cases that are worked out in the comments."""

import html.parser
import math
import statistics

import pytest

from support.eval_cases import DESCRIPTIONS, add_case, at, scripted, write_cases
from support.stub_model import finding, reporting, text_of


def score_interval(successes, trials):
    """The shares that a score test at 5% does not reject, by search and not by Wilson's formula."""
    z = statistics.NormalDist().inv_cdf(0.975)
    shares = [step / 100_000 for step in range(100_001)]
    kept = [p for p in shares if abs(successes / trials - p) <= z * math.sqrt(p * (1 - p) / trials)]
    return [kept[0], kept[-1]]


def counts(report):
    return [report[name] for name in ("true_positives", "false_positives", "false_negatives")]


@pytest.fixture
def worked(project, model):
    """Five defects and two clean changes.

    | Case  | Defects   | Lenses                        | Merge   | Explore | Verify refutes |
    | alpha | 5, 20, 30 | 5 twice, 12, 35 (withdrawn)   | 5, 12   | 20      | 12             |
    | beta  | 10-12, 25 | 11, 25, 38                    | same    |         | 25             |
    | gamma |           | 7, 15 (Minor)                 | same    |         |                |
    | delta |           |                               |         |         |                |
    """
    review = [at("alpha", 5), at("alpha", 12, 1), at("alpha", 35, 2, fix="n/a")]
    review += [at("beta", 11), at("beta", 25, 1), at("beta", 38, 2)]
    review += [at("gamma", 7), at("gamma", 15, 3, severity="Minor")]
    model.answer = scripted(
        security=[at("alpha", 5, lens="Security")],
        review=review,
        explore=[at("alpha", 20, 3)],
        refuted=[at("alpha", 12), at("beta", 25)],
    )
    defects = {"alpha": [5, 20, 30], "beta": [(10, 12), 25], "gamma": [], "delta": []}
    return [add_case(project, name, *lines) for name, lines in defects.items()]


def test_precision_recall_f1_and_their_intervals(evaluate, worked):
    report = evaluate(worked)
    assert counts(report) == [3, 3, 2]
    assert (report["precision"], report["recall"]) == (3 / 6, 3 / 5)
    assert report["f1"] == pytest.approx(statistics.harmonic_mean([3 / 6, 3 / 5]))
    intervals = report["confidence_intervals"]
    assert intervals["precision"] == pytest.approx(score_interval(3, 6), abs=1e-4)
    assert intervals["recall"] == pytest.approx(score_interval(3, 5), abs=1e-4)
    f1 = [2 * share / (1 + share) for share in score_interval(3, 8)]
    assert intervals["f1"] == pytest.approx(f1, abs=1e-4)
    clean = report["clean"]
    assert [clean[name] for name in ("cases", "false_alarms", "cases_blocked")] == [2, 2, 1]
    assert clean["rate"] == 0.5
    assert report["criteria"]["model_labelled"] is False


def test_what_each_stage_added_removed_and_cost(evaluate, worked, model):
    report = evaluate(worked)
    changes = ("true_added", "true_removed", "false_added", "false_removed", "calls")
    assert {stage["stage"]: [stage[name] for name in changes] for stage in report["stages"]} == {
        "rules": [0, 0, 0, 0, 0],
        "lenses": [3, 0, 6, 0, 8],
        "merge": [0, 0, 0, 2, 0],
        "explore": [1, 0, 0, 0, 4],
        "verify": [0, 1, 0, 1, 7],
    }
    # The stub bills a token for four bytes, and 100 of output, at $4 and $20 a million.
    cost = sum(len(body) // 4 * 2 + 100 * 10 for _, body in model.calls) / 1e6
    assert report["cost_usd"] == report["paid_usd"] == pytest.approx(cost)
    assert sum(stage["cost_usd"] for stage in report["stages"]) == pytest.approx(cost)


def test_a_mild_finding_can_be_left_out(evaluate, worked):
    assert counts(evaluate(worked, "--min-severity", "Major")) == [3, 2, 2]


def test_matching_is_one_to_one_and_the_best_possible(evaluate, project, model):
    # Line 11 fits both defects and line 14 only the wider one, which 11 must therefore leave.
    # Two different findings on line 30 can claim its defect only once.
    case = add_case(project, "alpha", (10, 14), 11, 30)
    found = [at("alpha", 11), at("alpha", 14, 1), at("alpha", 30, 2), at("alpha", 30, 3)]
    model.answer = scripted(review=found)
    assert counts(evaluate([case])) == [3, 1, 0]


def test_the_tolerance_and_the_file_decide_a_match(evaluate, project, model):
    case = add_case(project, "alpha", 10, 20)
    case["defects"].append({"file": "README", "line": 1})
    model.answer = scripted(review=[at("alpha", 11), at("alpha", 23, 1), at("alpha", 1, 2)])
    found = [evaluate([case], *flags)["true_positives"] for flags in ([], ["--tolerance", 0])]
    assert [*found, evaluate([case], "--tolerance", 3)["true_positives"]] == [1, 0, 2]


def test_nothing_to_measure_is_null_and_not_perfect(evaluate, project, model):
    report = evaluate([add_case(project, "alpha")])
    assert [report[name] for name in ("precision", "recall", "f1")] == [None] * 3
    report = evaluate([add_case(project, "beta", 3)])
    assert [report[name] for name in ("precision", "recall", "f1")] == [None, 0, 0]


def test_a_finding_on_a_removed_check_matches_the_gap_it_left(evaluate, project, model):
    header = "".join(f"old_{n} = {n}\n" for n in range(20))
    body = "def pay(account, amount):\n    log(amount)\n{}    account.send(amount)\n"
    check = "    assert amount <= account.balance\n"
    project.commit({"pay.py": header + body.format(check)})
    head = project.commit({"pay.py": body.format("")})
    model.answer = reporting(finding("pay.py", 23, check.strip()))
    case = {"repo": str(project), "head": head, "defects": [{"file": "pay.py", "line": 3}]}
    report = evaluate([case], "-e", "review_verify_enabled=false")
    assert report["results"][0]["findings"][0]["side"] == "old"
    assert counts(report) == [1, 0, 0]


def test_a_judge_rejects_another_defect_at_the_same_place(evaluate, project, model, tmp_path):
    case = add_case(project, "alpha", 5, 15, 25)
    case["defects"][0]["description"] = case["defects"][1]["description"] = DESCRIPTIONS[0]
    reviewer = scripted(review=[at("alpha", 5), at("alpha", 15, 1), at("alpha", 25, 2)])

    def answer(stage, request):
        if stage != "judge":
            return reviewer(stage, request)
        same = text_of(request["messages"][1]).count(DESCRIPTIONS[0]) == 2
        return {"reason": "Compared.", "same_defect": same}

    model.answer = answer
    assert counts(evaluate([case], "-o", tmp_path / "run")) == [3, 0, 0]
    report = evaluate([case], "-o", tmp_path / "run", "--judge-model", "grader")
    # The defect with no description is matched by place.
    assert counts(report) == [2, 1, 1]
    assert report["criteria"]["model_labelled"] and report["judge"]["models"] == ["grader"]
    assert counts(evaluate([case], "--replay", tmp_path / "run", "--judge")) == [2, 1, 1]
    assert len(model.requests("judge")) == 2


class Page(html.parser.HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(source)

    def handle_starttag(self, tag, _):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


def test_text_and_html_say_the_same_and_keep_hostile_text_inert(playrunner, worked, tmp_path):
    worked[0]["name"] = "<script>alert(1)</script>\x1b[2J"
    worked[0]["defects"][2]["description"] = "<img src=x> {{ 7 * 7 }}"
    cases = write_cases(tmp_path / "cases.jsonl", worked)
    done = playrunner("eval", cases)
    page = Page(playrunner("eval", cases, "--format", "html").stdout)
    for text in (done.stdout, page.text):
        for words in ("50.0%", "3 of 5 defects", "1 of 2 clean changes", "<img src=x> {{ 7 * 7 }}"):
            assert words in text
    assert "\x1b" not in done.stdout + done.stderr
    assert not page.tags & {"script", "img"}
