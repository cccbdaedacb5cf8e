"""A stand-in OpenShell gateway on the official stubs. Usage: server.py VERSION DIRECTORY PKI

It demands a client certificate, enforces the documented limits, has a real gateway's traps, and
really runs commands. It serves until its stdin closes. DIRECTORY/faults.json may hold:

    version      what Health says
    tokens       the bearer tokens that it accepts
    phase        where new sandboxes stay, instead of becoming ready
    rule         a network rule that a gateway-wide policy adds
    image_env    the variables that the image declares
    unconfined   the filesystem policy is not applied
    fail         {method: [status code of the first call, of the second, …]}
    lose_create  the answer to the first CreateSandbox is lost
    slow_create  CreateSandbox takes this many seconds
    no_exit      commands that hold this text end with no exit event
    damage       pieces of an upload are cut short
"""

import json
import re
import select
import sys
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
from google.protobuf.json_format import MessageToDict
from openshell._proto import openshell_pb2 as pb
from openshell._proto import openshell_pb2_grpc, sandbox_pb2
from workload import Workload

VERSION, DIRECTORY, PKI = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])
NEW = not VERSION.startswith("0.0.")
Code = grpc.StatusCode
NAME = re.compile(r"(?=.{1,19}$)[a-z0-9]+(-[a-z0-9]+)*")
LABEL = re.compile(r"[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?")
PAGE_MAXIMUM = 2  # The real one's is 1000. A short page is allowed only where a token follows it.
LOG = threading.Lock()


def faults():
    return json.loads((DIRECTORY / "faults.json").read_text())


def require(context, condition, message):
    if not condition:
        context.abort(Code.INVALID_ARGUMENT, message)


def admit(method, request, context):
    """Logs and authorises a call. Returns how many of its kind came before."""
    token = dict(context.invocation_metadata()).get("authorization", "").removeprefix("Bearer ")
    shown = MessageToDict(request, preserving_proto_field_name=True)
    shown.pop("stdin", None)
    with LOG, open(DIRECTORY / "calls.jsonl", "a+") as log:
        log.seek(0)
        earlier = log.read().count(f'{{"method": "{method}"')
        print(json.dumps({"method": method, "token": token, "request": shown}), file=log)
    if request.ByteSize() > 1 << 20:
        context.abort(Code.OUT_OF_RANGE, "decoded message length too large")
    for code in faults().get("fail", {}).get(method, [])[earlier : earlier + 1]:
        context.abort(Code[code], "as the test asked")
    if method != "Health":
        if token not in faults().get("tokens", [token]):
            context.abort(Code.UNAUTHENTICATED, f"invalid token {token}")
        require(
            context, not NEW or request.workspace_scope.workspace, "workspace_scope is required"
        )
    return earlier


def quote(word):
    return "'" + word.replace("'", "'\"'\"'") + "'"


def feed(process, data, unread):
    with process.stdin:
        try:
            while data:
                data = data[process.stdin.write(data) :]
        except BrokenPipeError:
            unread.set()


class Gateway(openshell_pb2_grpc.OpenShellServicer):
    def __init__(self):
        self.sandboxes, self.workloads = {}, {}

    def find(self, context, name=None, id=None):
        for sandbox in list(self.sandboxes.values()):
            if name == sandbox.metadata.name or id == sandbox.metadata.id:
                return sandbox
        return context.abort(Code.NOT_FOUND, "sandbox not found")

    def Health(self, request, context):
        admit("Health", request, context)
        return pb.HealthResponse(status=1, version=faults().get("version", VERSION))

    def CreateSandbox(self, request, context):
        earlier = admit("CreateSandbox", request, context)
        name, spec, files = request.name, request.spec, request.spec.policy.filesystem
        require(context, request.HasField("spec") and NAME.fullmatch(name), "invalid name")
        for text in (*request.labels, *request.labels.values()):
            require(context, LABEL.fullmatch(text), f"invalid label {text}")
        for path in (*files.read_only, *files.read_write):
            require(context, path.startswith("/") and ".." not in path, f"unsafe path {path}")
        require(context, "/" not in files.read_write, "/ cannot be writable")
        endpoints = [
            endpoint
            for rule in spec.policy.network_policies.values()
            for endpoint in rule.endpoints
            if any(binary.path == "/**" for binary in rule.binaries)
        ]
        for it in endpoints:
            require(context, not it.protocol or it.rules or it.access, "protocol requires rules")
        if "requests" in spec.template.resources:
            context.abort(Code.FAILED_PRECONDITION, "resource requests are not supported")
        if name in self.sandboxes:
            context.abort(Code.ALREADY_EXISTS, "name taken")
        time.sleep(faults().get("slow_create", 0))
        read_only = "/sandbox" in files.read_only and not files.include_workdir
        self.workloads[name] = Workload(
            DIRECTORY / "sandboxes" / name,
            offline=spec.HasField("policy"),
            confined=read_only and not faults().get("unconfined"),
            command=list(spec.command),
            endpoints=endpoints,
            image_env=faults().get("image_env", {}),
        )
        metadata = {"id": str(uuid.uuid4()), "name": name, "labels": dict(request.labels)}
        status = {"phase": pb.SANDBOX_PHASE_PROVISIONING}
        self.sandboxes[name] = pb.Sandbox(metadata=metadata, spec=spec, status=status)
        if faults().get("lose_create") and not earlier:
            context.abort(Code.UNAVAILABLE, "connection reset")
        return pb.SandboxResponse(sandbox=self.sandboxes[name])

    def GetSandbox(self, request, context):
        admit("GetSandbox", request, context)
        sandbox = self.find(context, request.name)
        response = pb.SandboxResponse(sandbox=sandbox)
        if sandbox.status.phase == pb.SANDBOX_PHASE_DELETING:
            del self.sandboxes[request.name]
        elif "phase" in faults():
            response.sandbox.status.phase = pb.SandboxPhase.Value(faults()["phase"])
            response.sandbox.status.conditions.add(reason="ImagePullFailed", message="no such tag")
        else:
            sandbox.status.phase = pb.SANDBOX_PHASE_READY
        return response

    def ListSandboxes(self, request, context):
        admit("ListSandboxes", request, context)
        wanted = {tuple(pair.split("=")) for pair in request.label_selector.split(",") if pair}
        alive = [self.sandboxes[name] for name in list(self.workloads) if name in self.sandboxes]
        found = [it for it in alive if wanted <= {*it.metadata.labels.items()}]
        if not NEW:
            return pb.ListSandboxesResponse(
                sandboxes=found[request.offset :][: request.limit or 100]
            )
        start = int(request.page_token or 0)
        end = start + (PAGE_MAXIMUM if wanted else 100)
        token = str(end) if end < len(found) else ""
        return pb.ListSandboxesResponse(sandboxes=found[start:end], next_page_token=token)

    def DeleteSandbox(self, request, context):
        admit("DeleteSandbox", request, context)
        self.find(context, request.name).status.phase = pb.SANDBOX_PHASE_DELETING
        if workload := self.workloads.pop(request.name, None):
            workload.destroy()
        return pb.DeleteSandboxResponse(**({"outcome": 2} if NEW else {"deleted": True}))

    def GetSandboxConfig(self, request, context):
        admit("GetSandboxConfig", request, context)
        which = {"name": request.name} if NEW else {"id": request.sandbox_id}
        config = sandbox_pb2.GetSandboxConfigResponse(
            policy=self.find(context, **which).spec.policy
        )
        if rule := faults().get("rule"):
            config.policy.network_policies[rule].endpoints.add(host="example.invalid", port=443)
        if mode := faults().get("approval"):
            config.settings["proposal_approval_mode"].value.string_value = mode
        return config

    def ExecSandbox(self, request, context):
        admit("ExecSandbox", request, context)
        sandbox = self.find(
            context, **({"name": request.sandbox} if NEW else {"id": request.sandbox_id})
        )
        if sandbox.status.phase != pb.SANDBOX_PHASE_READY:
            context.abort(Code.FAILED_PRECONDITION, "sandbox is not ready")
        words = [word.encode() for word in request.command]
        require(context, 1 <= len(words) <= 1024, "command needs 1 to 1024 arguments")
        require(context, all(len(w) <= 32768 and 0 not in w for w in words), "invalid argument")
        line = " ".join(map(quote, request.command))
        if len(line.encode()) > 128_000:
            context.abort(Code.UNAVAILABLE, "relay closed")
        login = not (NEW and request.no_login_shell)
        process = self.workloads[sandbox.metadata.name].start(line, login)
        data = request.stdin[:-9] if faults().get("damage") else request.stdin
        unread = threading.Event()
        feeder = threading.Thread(target=feed, args=(process, data, unread))
        feeder.start()
        streams = {process.stdout: "stdout", process.stderr: "stderr"}
        while streams:
            for stream in select.select(list(streams), [], [])[0]:
                if data := stream.read(1 << 16):
                    yield pb.ExecSandboxEvent(**{streams[stream]: {"data": data}})
                else:
                    del streams[stream]
        code = process.wait()
        feeder.join()
        if unread.is_set():
            context.abort(Code.UNAVAILABLE, "relay closed before the exit status")
        if faults().get("no_exit", "\0") not in line:
            yield pb.ExecSandboxEvent(exit={"exit_code": 1 if code < 0 else code})


class CallbackListener(openshell_pb2_grpc.OpenShellServicer):
    def Health(self, request, context):
        context.abort(Code.PERMISSION_DENIED, "callback listeners accept sandbox callbacks only")


def serve(servicer, listen):
    server = grpc.server(ThreadPoolExecutor(32), options=[("grpc.so_reuseport", 0)])
    openshell_pb2_grpc.add_OpenShellServicer_to_server(servicer, server)
    key, certificate, ca = [(PKI / name).read_bytes() for name in ("tls.key", "tls.crt", "ca.crt")]
    credentials = grpc.ssl_server_credentials([(key, certificate)], ca, require_client_auth=True)
    ports = listen(lambda address: server.add_secure_port(address, credentials))
    server.start()
    return server, ports


if __name__ == "__main__":
    gateway = Gateway()
    users, ports = serve(gateway, lambda on: [on(f"[::1]:{on('127.0.0.1:0')}"), on("[::1]:0")])
    callbacks, _ = serve(CallbackListener(), lambda on: on(f"127.0.0.1:{ports[1]}"))
    print(json.dumps(ports), flush=True)
    sys.stdin.read()
    for workload in gateway.workloads.values():
        workload.destroy()
    users.stop(0).wait()
