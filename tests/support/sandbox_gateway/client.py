"""Calls a gateway through the official stubs. Usage: client.py URL MTLS_DIR ACTION [ARGUMENT…]"""

import json
import sys
import time
from pathlib import Path

import grpc
from openshell._proto import datamodel_pb2, openshell_pb2_grpc
from openshell._proto import openshell_pb2 as pb

NEW = hasattr(datamodel_pb2, "WorkspaceSelector")
SCOPE = {"workspace_scope": {"workspace": "default"}} if NEW else {}


def names(stub):
    listed = stub.ListSandboxes(pb.ListSandboxesRequest(**SCOPE)).sandboxes
    return [it.metadata.name for it in listed if it.status.phase != pb.SANDBOX_PHASE_DELETING]


def create(stub, name, labels, image):
    process = {"run_as_user": "65534", "run_as_group": "65534"}
    spec = {"template": {"image": image}, "policy": {"version": 1, "process": process}}
    labels = json.loads(labels)
    stub.CreateSandbox(pb.CreateSandboxRequest(name=name, labels=labels, spec=spec, **SCOPE))


def delete(stub, name):
    stub.DeleteSandbox(pb.DeleteSandboxRequest(name=name, **SCOPE))


def time_commands(stub, name, count):
    """The seconds that each of `count` empty commands takes."""
    get = pb.GetSandboxRequest(name=name, **SCOPE)
    while (sandbox := stub.GetSandbox(get).sandbox).status.phase != pb.SANDBOX_PHASE_READY:
        time.sleep(0.1)
    which = (
        {"sandbox": name, "no_login_shell": True} if NEW else {"sandbox_id": sandbox.metadata.id}
    )
    request = pb.ExecSandboxRequest(command=["bash", "-c", "true"], **which, **SCOPE)
    seconds = []
    for _ in range(int(count)):
        started = time.perf_counter()
        list(stub.ExecSandbox(request))
        seconds.append(time.perf_counter() - started)
    return seconds


if __name__ == "__main__":
    url, mtls, action, *arguments = sys.argv[1:]
    files = [Path(mtls, name).read_bytes() for name in ("ca.crt", "tls.key", "tls.crt")]
    credentials = grpc.ssl_channel_credentials(*files)
    channel = grpc.secure_channel(url.split("//")[1], credentials, [("grpc.enable_http_proxy", 0)])
    print(json.dumps(globals()[action](openshell_pb2_grpc.OpenShellStub(channel), *arguments)))
