"""The command-line agents. The program only relays its launch to the stand-in server."""

import json
import re
import sys

from support.providers.script import CACHED, INPUT, OUTPUT, THINKING, Ask, Fault

RELAY = """#!{python} -SI
import json, os, socket, sys
launch = dict(argv=sys.argv[1:], stdin=sys.stdin.read(), env=dict(os.environ))
body = json.dumps(dict(launch, cwd=os.getcwd(), files=os.listdir())).encode()
link = socket.create_connection(("127.0.0.1", {port}))
link.sendall(b"POST /agent HTTP/1.0\\r\\ncontent-length: %d\\r\\n\\r\\n%s" % (len(body), body))
code, stdout, stderr = json.loads(link.makefile().read().partition("\\n\\n")[2])
print(stdout, end="")
print(stderr, end="", file=sys.stderr)
sys.exit(code)
"""


def install(path, port):
    path.parent.mkdir(exist_ok=True)
    path.write_text(RELAY.format(python=sys.executable, port=port))
    path.chmod(0o755)


def option(launch, name):
    return next((a.partition("=")[2] for a in launch["argv"] if a.startswith(f"{name}=")), None)


class Agent:
    """An agent sees no stage header, so the stage is told from what the prompt asks for."""

    def read(self, launch, schema):
        prompt = launch["stdin"]
        functions = json.loads(re.search(r"JSON reply:\n(.*)", prompt)[1])
        ask = Ask(option(launch, "--model") or "claude-opus-4-6", prompt)
        ask.functions = {function["name"]: function["parameters"] for function in functions}
        ask.schema = None if "calls" in schema["properties"] else schema
        rounds = re.findall(r"^Results: (.*)", prompt, re.MULTILINE)
        ask.results = [result for results in rounds for result in json.loads(results)]
        answer = re.findall(r"(?:calling|with) `(report_\w+)`", prompt)[-1]
        explores = "# Your task: a second look" in prompt
        ask.stage = "verify" if answer == "report_verdict" else "explore" if explores else "review"
        return ask

    def structured(self, say):
        calls = [{"name": name, "arguments": arguments} for name, arguments in say.calls]
        return {"calls": calls} if calls else say.json


class Claude(Agent):
    def read(self, launch):
        return super().read(launch, json.loads(option(launch, "--json-schema")))

    def write(self, say, model):
        result = {"type": "result", "subtype": "success", "is_error": False}
        if isinstance(say, Fault):
            status, words = {
                "key": (401, "Invalid API key"),
                "quota": (400, "Credit balance is too low"),
                "too_long": (400, "Prompt is too long"),
            }[say.kind]
            result |= {"is_error": True, "api_error_status": status, "result": say.message or words}
            return 1, json.dumps(result), ""
        usage = {"input_tokens": INPUT - CACHED, "cache_read_input_tokens": CACHED}
        usage |= {"output_tokens": OUTPUT, "output_tokens_details": {"thinking_tokens": THINKING}}
        result |= {"result": say.text, "structured_output": self.structured(say), "usage": usage}
        result |= {"total_cost_usd": 0.25, "modelUsage": {model: {"outputTokens": OUTPUT}}}
        if say.stop != "done":
            reason = {"truncated": "max_tokens", "refused": "refusal"}[say.stop]
            result |= {"is_error": True, "stop_reason": reason}
        return int(result["is_error"]), json.dumps(result), ""


class Cursor(Agent):
    def read(self, launch):
        return super().read(launch, json.loads(launch["stdin"].rpartition("\n")[2]))

    def write(self, say, _model):
        if isinstance(say, Fault):
            words = {
                "key": "Error: Authentication required.",
                "quota": "You've hit your usage limit",
                "too_long": "Prompt is too long",
            }[say.kind]
            return 1, "", f"{words} {say.message}"
        value = self.structured(say)
        text = say.text if value is None else f"```json\n{json.dumps(value)}\n```"
        # It does not say why a model stopped.
        text = {"truncated": text[: len(text) // 2], "refused": "I cannot."}.get(say.stop, text)
        result = {"type": "result", "subtype": "success", "is_error": False, "result": text}
        return 0, json.dumps(result), ""
