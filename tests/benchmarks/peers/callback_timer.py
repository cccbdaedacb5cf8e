"""An Ansible plugin that writes, to `callback_seconds`, the CPU time spent in all callbacks."""

import atexit
import time
from pathlib import Path

from ansible.executor.task_queue_manager import TaskQueueManager
from ansible.plugins.callback import CallbackBase

send = TaskQueueManager.send_callback
spent = []


def timed(*args, **kwargs):
    started = time.thread_time()
    send(*args, **kwargs)
    spent.append(time.thread_time() - started)


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "callback_timer"

    def __init__(self):
        super().__init__()
        TaskQueueManager.send_callback = timed
        atexit.register(lambda: Path("callback_seconds").write_text(str(sum(spent))))
