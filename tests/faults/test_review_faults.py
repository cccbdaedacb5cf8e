"""Every kind of fault at every call of a review. None may read as clean, tear a file or leave a
process, and a second run must finish the work."""

import itertools
import json
import random
import resource
import signal
import threading

import pytest

from support.binary import processes_of, wait_until
from support.reviews import DIVISION, by_stage, commit_defect, division
from support.stub_model import Call, Handler, results, verdict

SEED = 7
OPTIONS = ["--json", "-e", "{review_explore_max_turns: 2, review_model_retries: 0}"]
CALLS = [
    ("security", 0),
    ("review", 0),
    ("explore", 0),
    ("explore", 1),
    ("verify", 0),
    ("verify", 1),
]
FAULTS = ["kill", "interrupt", "drop", "stall", "server error", "half answer", "not json", "prose"]
SWEEP = list(itertools.product(FAULTS, CALLS))
# Each kind of fault, at a call chosen by the seed.
SAMPLE = [(fault, random.Random(f"{SEED}{fault}").choice(CALLS)) for fault in FAULTS]


def after_reading(answer):
    return lambda request: answer if results(request) else Call("read_file", {"path": "stats.py"})


HEALTHY = by_stage(
    review=[division()], explore=after_reading([]), verify=after_reading(verdict(DIVISION))
)


def faulty(fault, call, started, over):
    """A handler that commits `fault` on one call, every time it is made."""

    class Faulty(Handler):
        def reply(self, status, text, kind="application/json"):
            if (
                self.headers["x-playrunner-stage"],
                min(len(results(self.request_body)), 1),
            ) != call:
                return super().reply(status, text, kind)
            if fault in ("server error", "not json"):
                return super().reply(500 if fault == "server error" else 200, "<html>")
            if fault == "prose":
                said = {"role": "assistant", "content": "Looks good to me."}
                body = {"choices": [{"index": 0, "message": said, "finish_reason": "stop"}]}
                return super().reply(200, json.dumps(body))
            self.close_connection = True
            if fault == "half answer":
                head = f"HTTP/1.1 200 OK\r\ncontent-length: {len(text)}\r\n\r\n"
                self.wfile.write((head + text[: len(text) // 2]).encode())
            elif fault in ("kill", "interrupt"):
                wait_until(lambda: started)[0].send_signal(
                    signal.SIGKILL if fault == "kill" else signal.SIGINT
                )
            if fault in ("kill", "interrupt", "stall"):
                over.wait(120)

    return Faulty


def assert_sound_and_finishable(playrunner, repo):
    wait_until(lambda: not processes_of(playrunner.home), "every process to end")
    for path in playrunner.home.rglob("*.json"):
        assert "READY_FOR_HUMAN_REVIEW" not in json.dumps(json.loads(path.read_text())), path
    done = playrunner("review", "--repo", repo, *OPTIONS, code=2)
    (target,) = json.loads(done.stdout)["targets"]
    assert target["gaps"] == []
    assert [found["evidence_status"] for found in target["findings"]] == ["verified"]


@pytest.mark.parametrize(
    ("fault", "call"),
    [
        case if case in SAMPLE else pytest.param(*case, marks=pytest.mark.exhaustive)
        for case in SWEEP
    ],
    ids=str,
)
def test_a_fault_in_a_call(playrunner, model, repo, fault, call):
    commit_defect(repo)
    model.answer, over, started = HEALTHY, threading.Event(), []
    model.RequestHandlerClass = faulty(fault, call, started, over)
    limit = ["-e", "review_model_timeout=3"] if fault == "stall" else []
    with playrunner.start("review", "--repo", repo, *OPTIONS, *limit) as process:
        started.append(process)
        stdout, _ = process.communicate(timeout=120)
    over.set()
    assert process.returncode in {"kill": [-9], "interrupt": [130]}.get(fault, [1, 2])
    assert fault in ("kill", "interrupt") or json.loads(stdout)["targets"][0]["gaps"]
    model.RequestHandlerClass = Handler
    assert_sound_and_finishable(playrunner, repo)


@pytest.mark.parametrize(
    "room",
    [
        n if n in (0, 9000) else pytest.param(n, marks=pytest.mark.exhaustive)
        for n in range(0, 12001, 1000)
    ],
)
def test_the_disk_fills(playrunner, model, repo, room):
    def no_file_may_outgrow_the_room():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    commit_defect(repo)
    model.answer = HEALTHY
    limited = {"preexec_fn": no_file_may_outgrow_the_room, "code": None}
    done = playrunner("review", "--repo", repo, *OPTIONS, **limited)
    assert done.returncode in (1, 2) and "File too large" in done.stderr
    assert_sound_and_finishable(playrunner, repo)
