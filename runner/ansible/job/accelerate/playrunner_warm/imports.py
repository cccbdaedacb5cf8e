# SPDX-License-Identifier: Apache-2.0
"""Ansible parses some fifty shared files for each new module, only to find their imports.
This keeps each file's imports, by its content, for the rest of the run."""

from __future__ import annotations

import ast
import contextlib
import hashlib
import os
from collections.abc import Iterator
from typing import Any

# Newer cores also read these assignments from a file.
OTHER_USES = (b"METADATA", b"EmbedManager")
IMPORTS = (ast.Import, ast.ImportFrom)
BODIES = ("body", "orelse", "finalbody", "handlers", "cases")


def nested(node: ast.AST) -> Iterator[ast.AST]:
    for field in BODIES:
        for child in getattr(node, field, ()):
            yield from [child] if isinstance(child, IMPORTS) else nested(child)


def outline(tree: ast.Module) -> str:
    """The imports alone. Those that are not at the top level stay so, since they are optional."""
    lines = []
    for node in tree.body:
        if isinstance(node, IMPORTS):
            lines.append(ast.unparse(node))
        else:
            lines += [f"if 1: {ast.unparse(inner)}" for inner in nested(node)]
    return "\n".join(lines)


def compile_in(folder: str, source: Any, name: str, mode: str, flags: int = 0, **more: Any) -> Any:
    """`compile`, for a caller that looks only at the imports of a syntax tree."""
    is_plain = isinstance(source, bytes) and flags == ast.PyCF_ONLY_AST and not more
    if not is_plain or any(word in source for word in OTHER_USES):
        return compile(source, name, mode, flags, **more)
    path = os.path.join(folder, f"imports-{hashlib.sha256(source).hexdigest()}")
    try:
        with open(path, encoding="utf-8") as file:
            return ast.parse(file.read())
    except OSError:
        text = outline(ast.parse(source, name))
    with contextlib.suppress(OSError):
        with open(f"{path}.{os.getpid()}", "w", encoding="utf-8") as file:
            file.write(text)
        os.replace(f"{path}.{os.getpid()}", path)
    return ast.parse(text)
