"""Marked credentials go in by every door, come back in every answer, and must be in no output."""

import base64
import contextlib
import io
import re
import zipfile
from pathlib import Path

import pytest

from support.binary import BINARY
from support.forge_stand_in import GitHub
from support.jobs_controller import Job, unsafe
from support.stub_model import Call, Handler, finding, results, verdict

MARK = "PLANTED"
IN_ENVIRONMENT = [
    *("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY", "CURSOR_API_KEY", "GITLAB_TOKEN"),
    *("GITEA_TOKEN", "GITHUB_TOKEN", "AWS_SECRET_ACCESS_KEY", "OPENSHELL_BEARER_TOKEN"),
    *("PLAYRUNNER_STATE_KEY", "CF_ACCESS_CLIENT_SECRET"),
]
IN_VARIABLES = ["claude_api_key", "gemini_api_key", "sandbox_sa_token", "review_state_key"]
ENVIRONMENT, VARIABLES = (
    {name: f"{MARK}q{len(name)}{name[::-1].replace('_', 'x')}" for name in names}
    for names in (IN_ENVIRONMENT, IN_VARIABLES)
)
ALL = " ".join([*ENVIRONMENT.values(), *VARIABLES.values()])


def command_lines():
    lines = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            lines.append(path.read_bytes())
    return lines


def unzipped(stream):
    size, rest = re.split(rb'\{"zipfile": (\d+)\}\n', stream)[1:]
    archive = zipfile.ZipFile(io.BytesIO(base64.b64decode(rest[: -(-int(size) // 3) * 4])))
    return [archive.read(name) for name in archive.namelist()]


class Echoing(Handler):
    """A server whose errors repeat what it was sent."""

    def reply(self, status, text, kind="application/json"):
        super().reply(status, text.replace("refused by the stub", ALL), kind)


@pytest.mark.parametrize("failing", [False, True], ids=["answers", "errors"])
@pytest.mark.parametrize("route", ["terminal", "job"])
def test_no_output_holds_a_credential(playrunner, model, tmp_path, route, failing):
    outputs = []

    def answer(stage, request):
        outputs.extend(command_lines())
        if stage == "security" and failing:
            return 400
        if stage in ("explore", "verify") and not results(request):
            return Call("read_file", {"path": "old.txt"})
        if stage == "verify":
            return verdict("use(x)", rationale=ALL)
        return {"findings": [finding("new.py", 2, "use(x)", description=ALL, fix=ALL)]}

    model.answer, model.RequestHandlerClass = answer, Echoing
    with GitHub(tmp_path / "forge") as forge:
        forge.tokens[ENVIRONMENT["GITHUB_TOKEN"]] = "bot"
        trusted = {"old.txt": ALL, "REVIEW.md": ALL, "CHECKLIST.md": "```\nhead old.txt\n```"}
        project = forge.project("acme/shop", trusted)
        pull = project.pull({"new.py": f"# TODO {ALL}\nuse(x)\n"}, title=ALL, body=ALL)
        pull.say("someone", ALL)
        environment = {**model.env, **forge.env, **ENVIRONMENT}
        variables = {
            **VARIABLES,
            **{"review_targets": [pull.url], "post_results": True, "use_sandbox": False},
            **{"agent_family": "openai", "review_extra_notes": ALL},
        }
        if route == "job":
            job = Job(tmp_path / "job", variables, environment)
            result = job.run([BINARY, "worker"], playrunner.env)
            assert result.status == ("failed" if failing else "successful")
            outputs += [result.stream, *unzipped(result.stream)]
        else:
            (tmp_path / "variables").write_text(unsafe(variables))
            for name in ("text", "json", "html", "sarif"):
                arguments = ["-v", "--format", name, "-e", f"@{tmp_path}/variables"]
                done = playrunner("review", *arguments, env=environment, code=int(failing))
                outputs += [done.stdout.encode(), done.stderr.encode()]
        assert pull.inline
        outputs += [request.data for request in forge.requests]

    outputs += [body.encode() for _, body in model.calls]
    stored = [path for path in playrunner.home.rglob("*") if path.is_file()]
    # The clone holds the repository, and with it what the repository itself has leaked.
    outputs += [path.read_bytes() for path in stored if "objects" not in path.parts]
    leaks = [re.search(rf".{{0,200}}{MARK}\w*".encode(), text) for text in outputs]
    assert [leak[0] for leak in leaks if leak] == []
