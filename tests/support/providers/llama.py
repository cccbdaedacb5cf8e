"""A real llama.cpp server, on one thread, with a model far too small to review code."""

import contextlib
import socket
import subprocess
import urllib.request
from pathlib import Path

from support import tools
from support.binary import wait_until

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def installed():
    """The server program and the model's file."""
    programs = tools.conda("llama")

    def build(path):
        path.mkdir()
        python = tools.venv("gguf") / "python"
        tools.install(
            python, "-P", Path(__file__).with_name("to_gguf.py"), MODEL, path / "f16.gguf"
        )
        tools.install(programs / "llama-quantize", path / "f16.gguf", path / "q8.gguf", "Q8_0", 1)

    return programs / "llama-server", tools.cached("smollm", MODEL, build) / "q8.gguf"


@contextlib.contextmanager
def serving(log, *options):
    """Gives the server's address."""
    program, model = installed()
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}"

    def is_ready():
        assert server.poll() is None, log.read_text()
        with contextlib.suppress(OSError):
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            return direct.open(f"{url}/health").status == 200

    place = ["--host", "127.0.0.1", "--port", port, "--offline", "--jinja", "--alias", "smollm"]
    modest = ["--threads", 1, "--threads-batch", 1, "--parallel", 1, "--temp", 0]
    command = [str(word) for word in (program, "--model", model, *place, *modest, *options)]
    one_thread = {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
    with log.open("w") as output:
        server = subprocess.Popen(command, stdout=output, stderr=output, env=one_thread)
    try:
        wait_until(is_ready, "llama.cpp")
        yield url
    finally:
        server.kill()
        server.wait()
