# SPDX-License-Identifier: Apache-2.0
"""Ansible's zips: their files compiled once, and the code that they share imported once."""

import _imp
import base64
import importlib
import importlib.machinery
import io
import os
import pathlib
import sys
import tempfile
import types
import warnings
import zipfile
import zipimport

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

# By name and content. It is only in memory, so nobody else can change it and nothing is left.
BYTECODE: "dict[tuple[str, bytes], types.CodeType]" = {}
# Changes the file that a code object names, in place, as Python does for a .pyc that has moved.
rename = vars(_imp)["_fix_co_filename"]


class Payload:
    def __init__(self, encoded: bytes) -> None:
        self.text = encoded.decode()
        with zipfile.ZipFile(io.BytesIO(base64.b64decode(encoded))) as archive:
            names = [name for name in archive.namelist() if name.endswith(".py")]
            sources = {name: archive.read(name) for name in names}
        self.code: "dict[str, types.CodeType]" = {}
        with warnings.catch_warnings():
            # A file that fails or warns is left to the module, which does so in its own output.
            warnings.simplefilter("error", SyntaxWarning)
            for name, source in sources.items():
                if (name, source) not in BYTECODE:
                    try:
                        BYTECODE[name, source] = compile(source, name, "exec", dont_inherit=True)
                    except (SyntaxError, ValueError):
                        continue
                self.code[name] = BYTECODE[name, source]
        self.names = set(names)

    def file_of(self, stem: str) -> "str | None":
        return next((n for n in (stem + "/__init__.py", stem + ".py") if n in self.names), None)


class Importer(zipimport.zipimporter):
    """Python's own importer for the zip that Ansible's wrapper wrote, less the compiling."""

    payload: Payload
    preloaded: "Preloaded | None" = None

    def name_of(self, fullname: str) -> "str | None":
        return self.payload.file_of(self.prefix + fullname.rpartition(".")[2])

    def find_spec(self, fullname: str, target: "Any" = None) -> "Any":
        name = self.name_of(fullname)
        if name is None:
            return None
        path = os.path.join(self.archive, name)
        spec = importlib.machinery.ModuleSpec(fullname, self, origin=path)  # type: ignore[arg-type]
        spec.has_location = True
        if name.endswith("/__init__.py"):
            spec.submodule_search_locations = [os.path.dirname(path)]
        return spec

    def get_filename(self, fullname: str) -> str:
        name = self.name_of(fullname)
        return os.path.join(self.archive, name) if name else super().get_filename(fullname)

    def get_code(self, fullname: str) -> types.CodeType:
        code = self.payload.code.get(self.name_of(fullname) or "")
        if code is None:
            return super().get_code(fullname)
        rename(code, self.get_filename(fullname))
        return code

    def create_module(self, spec: "Any") -> None:
        return None

    def exec_module(self, module: types.ModuleType) -> None:
        if self.preloaded and module.__name__ == self.preloaded.package:
            self.preloaded.adopt(self.archive)
        else:
            exec(self.get_code(module.__name__), vars(module))


def serve_imports(
    payload: Payload, found: "Callable[[str], object]"
) -> "Callable[[str], Importer]":
    """Takes over imports from the next of Ansible's zips to appear on the search path."""
    archives: "list[str]" = []

    def hook(path: str) -> Importer:
        if not archives and path.endswith("_payload.zip"):
            archives.append(path)
            found(path)
        if not archives or not (path + "/").startswith(archives[0] + "/"):
            raise ImportError
        return Importer(path)

    Importer.payload = payload
    sys.path_hooks.insert(0, hook)
    return hook


class Preloaded:
    """Modules that were imported from one payload, and wait for a fork to adopt them."""

    def __init__(self, payload: Payload, names: "list[str]") -> None:
        self.package = names[0].partition(".")[0]
        with tempfile.TemporaryDirectory(prefix="ansible_") as folder:
            self.archive = os.path.join(os.path.realpath(folder), "ansible_payload.zip")
            with open(self.archive, "wb") as file:
                file.write(base64.b64decode(payload.text))
            hook = serve_imports(payload, lambda path: None)
            sys.path.insert(0, self.archive)
            for name in names:
                if payload.file_of(name.replace(".", "/")):
                    importlib.import_module(name)
            # Every wrapper needs these.
            for name in ("runpy", "pkgutil"):
                importlib.import_module(name)
            sys.path.remove(self.archive)
            sys.path_hooks.remove(hook)
        # A task's environment may name another.
        tempfile.tempdir = None
        ours = [name for name in sys.modules if name.partition(".")[0] == self.package]
        self.modules = {name: sys.modules.pop(name) for name in ours}
        # Some are made up by other code, and have no file.
        self.loaded = {
            module.__file__[len(self.archive) + 1 :]: module
            for module in self.modules.values()
            if isinstance(vars(module).get("__loader__"), Importer) and module.__file__
        }
        self.code = {name: payload.code.get(name) for name in self.loaded}
        self.paths = list(self.find_paths())

    def find_paths(self) -> "Iterator[tuple[dict[str, Any], str]]":
        """Each place where the modules remember the zip that they came from."""
        for module in self.loaded.values():
            for holder in (vars(module), vars(module.__spec__)):
                for name, value in holder.items():
                    first = value[0] if type(value) is list and value else value
                    is_path = isinstance(first, (str, pathlib.PurePath))
                    if is_path and str(first).startswith(self.archive):
                        yield holder, name

    def matches(self, payload: Payload) -> bool:
        return all(code and payload.code.get(name) is code for name, code in self.code.items())

    def adopt(self, archive: str) -> None:
        """Makes the modules what importing them from `archive` would have made them."""
        for holder, name in self.paths:
            value = holder[name]
            if isinstance(value, list):
                value[0] = value[0].replace(self.archive, archive, 1)
            else:
                holder[name] = type(value)(str(value).replace(self.archive, archive, 1))
        moved = set()
        for name, module in self.loaded.items():
            rename(Importer.payload.code[name], archive + "/" + name)
            moved.add(module.__loader__)
        for loader in moved:
            assert isinstance(loader, Importer)
            Importer.__init__(loader, os.path.join(archive, loader.prefix))
        sys.modules.update(self.modules)
