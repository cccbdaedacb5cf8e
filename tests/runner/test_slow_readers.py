"""A job outlasts a reader that pauses, and a pipe that does not block."""

import os
import subprocess
import time

import pytest

from support.runner_jobs import last_status, messages, shell_job

LINES = 3000


@pytest.mark.parametrize("blocking", [True, False], ids=["blocking", "non-blocking"])
def test_time_spent_waiting_for_the_reader_is_not_idleness(playrunner, blocking):
    reading, writing = os.pipe()
    os.set_blocking(writing, blocking)
    job = shell_job(f"seq -f '%0200g' {LINES}", settings={"idle_timeout": 2})
    with playrunner.start("worker", stdin=subprocess.PIPE, stdout=writing, text=False) as worker:
        os.close(writing)
        worker.stdin.write(job)
        worker.stdin.close()
        time.sleep(4)
        with open(reading, "rb") as results:
            stream = results.read()
    assert last_status(stream)["status"] == "successful"
    assert sum(message.get("event") == "verbose" for message in messages(stream)) == LINES
