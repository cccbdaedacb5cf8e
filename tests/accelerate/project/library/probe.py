#!/usr/bin/python
"""A module that reports on its own process, or misbehaves as it is told."""

import importlib
import os
import signal
import sys

from ansible.module_utils import basic

module = basic.AnsibleModule({"do": {"default": "report"}, "name": {}})
do, name = module.params["do"], module.params["name"]
result = {}
if do == "report":
    result = {
        "was_polluted": hasattr(basic, "pollution") or "POLLUTION" in os.environ,
        "terminals": [os.isatty(fd) for fd in range(3)],
        "descriptors": len(os.listdir("/proc/self/fd")),
        "path": sys.path,
        "argv": sys.argv,
        "basic": basic.__file__,
        "frame": basic.AnsibleModule.exit_json.__code__.co_filename,
        "package": list(sys.modules["ansible"].__path__),
        "signals": [str(signal.getsignal(n)) for n in (signal.SIGINT, signal.SIGTERM)],
        "umask": os.umask(0),
        "directory": os.getcwd(),
        "encoding": sys.getfilesystemencoding(),
    }
    basic.pollution = os.environ["POLLUTION"] = "yes"
    os.chdir("/")
elif do == "import":
    result = {"value": importlib.import_module(name).VALUE}
elif do == "leave_open":
    unclosed = open(name, "w")  # noqa: SIM115
    unclosed.write("written at exit")
elif do == "warn":
    module.warn("mind the gap")
    module.deprecate("the old way", version="99")
elif do == "raise":
    raise ValueError("no good")
elif do == "die":
    os.kill(os.getpid(), signal.SIGKILL)
elif do == "exit":
    print("no result")
    sys.exit(int(name))
module.exit_json(**result)
