"""Real llama.cpp and Ollama servers, on one thread, with a model far too small to review code."""

import contextlib
import os
import signal
import socket
import subprocess
import urllib.request
from collections.abc import Iterator
from pathlib import Path

from support import tools
from support.binary import DEADLINE, wait_until

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
NAME = "smollm"
ONE_THREAD = {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}


def weights() -> Path:
    def build(path: Path) -> None:
        path.mkdir()
        python, quantize = tools.venv("gguf") / "python", tools.conda("llama") / "llama-quantize"
        tools.install(
            python, "-P", Path(__file__).with_name("to_gguf.py"), MODEL, path / "f16.gguf"
        )
        tools.install(quantize, path / "f16.gguf", path / "q8.gguf", "Q8_0", 1)

    return tools.cached("smollm", MODEL, build) / "q8.gguf"


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextlib.contextmanager
def running(command: list[object], env: dict[str, str], log: Path, health: str) -> Iterator[None]:
    """Waits until the URL `health` answers. Ends the server's children with it."""

    def is_ready() -> bool:
        assert server.poll() is None, log.read_text()
        with contextlib.suppress(OSError):
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            return direct.open(health).status == 200
        return False

    words = [str(word) for word in command]
    with log.open("w") as output:
        server = subprocess.Popen(words, stdout=output, stderr=output, env=env, process_group=0)
    try:
        wait_until(is_ready, words[0])
        yield
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


@contextlib.contextmanager
def llama_cpp(directory: Path, *options: object) -> Iterator[str]:
    """Gives the server's address."""
    program, model, port = tools.conda("llama") / "llama-server", weights(), free_port()
    url = f"http://127.0.0.1:{port}"
    place = ["--host", "127.0.0.1", "--port", port, "--offline", "--jinja", "--alias", NAME]
    modest = ["--threads", 1, "--threads-batch", 1, "--parallel", 1, "--temp", 0]
    command = [program, "--model", model, *place, *modest, *options]
    with running(command, ONE_THREAD, directory / "log", f"{url}/health"):
        yield url


@contextlib.contextmanager
def ollama(directory: Path, template: str) -> Iterator[str]:
    """Gives the server's address."""
    program, model, port = tools.conda("ollama") / "ollama", weights(), free_port()
    url = f"http://127.0.0.1:{port}"
    env = {"HOME": str(directory), "OLLAMA_HOST": url, "OLLAMA_NO_CLOUD": "1", **ONE_THREAD}
    # Whatever it would fetch for itself meets a closed port.
    env["HTTPS_PROXY"] = f"http://127.0.0.1:{free_port()}"
    # Its OpenAI routes set a temperature of their own, but leave `top_k` alone.
    modest = "PARAMETER num_thread 1\nPARAMETER num_ctx 8192\nPARAMETER top_k 1\n"
    recipe = directory / "Modelfile"
    recipe.write_text(f'FROM {model}\n{modest}TEMPLATE """{template}"""\n')
    with running([program, "serve"], env, directory / "log", url):
        create = [program, "create", NAME, "--file", recipe]
        subprocess.run(create, env=env, check=True, capture_output=True, timeout=DEADLINE)
        yield url
