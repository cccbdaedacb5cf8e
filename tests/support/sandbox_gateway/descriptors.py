"""Prints how our .proto differs from the installed SDK's. Usage: descriptors.py ROOT FILE"""

import json
import subprocess
import sys
import tempfile

from google.protobuf import descriptor_pb2
from openshell._proto import datamodel_pb2, openshell_pb2, sandbox_pb2


def ours(root, file):
    with tempfile.NamedTemporaryFile() as output:
        options = [f"-I{root}", "--include_imports", f"--descriptor_set_out={output.name}", file]
        subprocess.run([sys.executable, "-m", "grpc_tools.protoc", *options], check=True)
        files = descriptor_pb2.FileDescriptorSet.FromString(output.read()).file
    return [file for file in files if file.package.startswith("openshell")]


def official():
    modules = (openshell_pb2, sandbox_pb2, datamodel_pb2)
    parse = descriptor_pb2.FileDescriptorProto.FromString
    return [parse(module.DESCRIPTOR.serialized_pb) for module in modules]


def facts(files):
    """What reaches the wire for each field and enum value, by its full name."""
    found = {}

    def add(prefix, message):
        found[prefix + message.name] = "message"
        for field in message.field:
            shape = [field.number, field.type, field.label, field.type_name.split(".")[-1]]
            found[f"{prefix}{message.name}.{field.name}"] = shape
        for nested in message.nested_type:
            add(f"{prefix}{message.name}.", nested)

    for file in files:
        for message in file.message_type:
            add("", message)
        found.update({value.name: value.number for enum in file.enum_type for value in enum.value})
    return found


if __name__ == "__main__":
    mine, theirs = facts(ours(*sys.argv[1:])), facts(official())
    different = {name: theirs.get(name) for name in mine if theirs.get(name) != mine[name]}
    print(json.dumps({"compared": len(mine), "different": different}))
