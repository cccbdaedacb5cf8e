"""The commands whose result is one JSON document."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping

from ._binary import Json, StrPath, output


def flags(options: Mapping[str, object]) -> list[str]:
    """`dry_run=True` is `--dry-run`, and a list repeats its flag."""
    words = []
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        for item in value if isinstance(value, (list, tuple)) else [value]:
            if item is True:
                words.append(flag)
            elif item is not False and item is not None:
                words.append(f"{flag}={os.fspath(item) if isinstance(item, os.PathLike) else item}")
    return words


def review(
    *targets: str,
    cwd: StrPath | None = None,
    env: Mapping[str, str] | None = None,
    **options: object,
) -> Json:
    """The result of `playrunner review --json`, whatever its verdict. Keywords are its flags."""
    arguments = ["review", "--json", *flags(options), "--", *targets]
    result: Json = json.loads(output(arguments, cwd, env, any_code=True))
    return result


def inspect(
    playbook: StrPath,
    *,
    inventory: StrPath | None = None,
    extravars: Mapping[str, object] | None = None,
    cwd: StrPath | None = None,
    env: Mapping[str, str] | None = None,
) -> Json:
    """The result of `playrunner procedure inspect --format json`."""
    options = {"inventory": inventory, "extra_vars": json.dumps(extravars) if extravars else None}
    arguments = ["procedure", "inspect", "--format=json", *flags(options), "--", playbook]
    result: Json = json.loads(output(arguments, cwd, env))
    return result
