"""A small project that needs a package, and shorthand for its configuration."""

import json
from pathlib import Path

from support.package_index import WHEEL

APP = "from slug import slug\n\n\ndef link(title):\n    return '/' + slug(title)\n"
BROKEN = APP.replace("slug(title)", "slug(title, 40)")
TEST = "from app import link\n\nassert link('A b') == '/a-b'\n"


def checklist(*commands):
    return {"CHECKLIST.md": "# Checks\n```\n" + "\n".join(commands) + "\n```\n"}


def environment(*setup, **more):
    return {".playrunner.yml": json.dumps({"environment": {"setup": setup, **more}})}


def download(url, name="file"):
    return f'python3 -c \'import urllib.request as u; u.urlretrieve("{url}", "{name}")\''


def project(index):
    """Its setup installs the package without pip, which not every back end's tests have."""
    install = [
        download(f"{index.url}/files/{WHEEL}", "slug.whl"),
        "python3 -m zipfile -e slug.whl ~/packages",
        "export PYTHONPATH=~/packages",
    ]
    files = {"app.py": APP, "test_app.py": TEST, "requirements.txt": "slug==1.0\n"}
    return {**files, **environment(*install), **checklist("python3 test_app.py")}


def summary(playrunner, *arguments, **options):
    """The stored summary of a review in the sandbox, which has one target."""
    [target] = playrunner.review("--sandbox", *arguments, **options)["targets"]
    return json.loads(Path(target["summary_path"]).read_text())


def outcomes(summary):
    return [it.get("comparison", it["result"]) for it in summary["checklist"]["results"]]
