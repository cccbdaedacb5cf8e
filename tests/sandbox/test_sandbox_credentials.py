"""Finding the gateway, and proving who we are to it."""

import base64
import json
import shutil
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import yaml

from support.sandbox_pki import Pki

SECRET_PATH = "/api/v1/namespaces/ogo/secrets/openshell-client-tls"


@pytest.fixture
def bare(gateway, playrunner):
    """The stand-in, with nothing in the environment pointing to it."""
    for name in gateway.env:
        if name.startswith("OPENSHELL_"):
            del playrunner.env[name]
    return gateway


@pytest.fixture
def https(pki):
    """A server whose `replies[method, path]` is a function of the bearer token, giving JSON."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            token = self.headers.get("authorization", "").removeprefix("Bearer ")
            reply = server.replies.get((self.command, self.path), lambda _: None)(token)
            body = json.dumps(reply or {"error": f"refused {token}"}).encode()
            self.send_response(200 if reply else 403)
            self.send_header("content-length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        do_POST = do_GET

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pki.server / "tls.crt", pki.server / "tls.key")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        server.url, server.replies = f"https://127.0.0.1:{server.server_port}", {}
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


def encoded(path):
    return base64.b64encode(path.read_bytes()).decode()


def register(home, name, gateway, endpoint):
    """Records a gateway as the OpenShell CLI does."""
    directory = home / ".config/openshell/gateways" / name
    shutil.copytree(gateway.mtls, directory / "mtls")
    (directory / "metadata.json").write_text(json.dumps({"gateway_endpoint": endpoint}))
    return directory


def test_the_openshell_clis_directory_is_enough(bare, doctor, playrunner):
    register(playrunner.home, "openshell", bare, bare.url)
    assert bare.url in doctor()
    register(playrunner.home, "other", bare, f"https://localhost:{bare.port}")
    assert "localhost" in doctor(sandbox_gateway_name="other").split("gateway 0")[1]
    (playrunner.home / ".config/openshell/active_gateway").write_text("other\n")
    assert "localhost" in doctor().split("gateway 0")[1]


def test_the_clis_login_goes_only_to_its_own_gateway(bare, doctor, playrunner):
    directory = register(playrunner.home, "openshell", bare, bare.url)
    (directory / "oidc_token.json").write_text('{"access_token": "from-login"}')
    bare.misbehave(tokens=["from-login"])
    doctor()
    bare.misbehave()
    doctor(sandbox_gateway=f"https://[::1]:{bare.port}")
    assert {call["token"] for call in bare.calls()} == {""}


@pytest.mark.parametrize(
    "address", ["https://[::1]:{port}", "localhost:{split_port}", "https://127.0.0.1:{split_port}/"]
)
def test_ipv6_literals_and_the_callback_listener(bare, doctor, address):
    doctor(sandbox_gateway=address.format(**vars(bare)), sandbox_mtls_dir=bare.mtls)


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: ("\ufeff  " + text.replace("\n", "\n  ").rstrip()).encode(),
        lambda text: text.replace("\n", "\\n").encode(),
    ],
    ids=["utf-16", "pasted", "escaped"],
)
def test_certificates_as_people_save_them(gateway, doctor, tmp_path, save):
    for path in gateway.mtls.iterdir():
        (tmp_path / path.name).write_bytes(save(path.read_text()))
    doctor(sandbox_mtls_dir=tmp_path)


def test_certificate_faults_are_named(gateway, doctor, pki, tmp_path):
    foreign, expired = Pki(tmp_path / "foreign").client, pki.issue("lapsed", days=-1)

    def said(**files):
        return doctor(ok=False, **{f"sandbox_tls_{name}": path for name, path in files.items()})

    assert "tls.crt has expired" in said(cert=expired / "tls.crt", key=expired / "tls.key")
    assert "not issued by the authority" in said(cert=foreign / "tls.crt", key=foreign / "tls.key")
    assert "does not match the certificate" in said(key=foreign / "tls.key")
    assert "its certificate is not trusted" in said(ca=foreign / "ca.crt")
    assert "holds no PEM certificate" in said(cert=foreign / "tls.key")
    assert "holds no unencrypted PEM private key" in said(key=foreign / "tls.crt")
    assert str(tmp_path / "absent") in said(ca=tmp_path / "absent")
    assert "has no ca.crt" in doctor(ok=False, sandbox_mtls_dir=tmp_path)
    without = {"OPENSHELL_TLS_CERT": "", "OPENSHELL_TLS_KEY": ""}
    assert "no client certificate is configured" in doctor(ok=False, env=without)
    assert not gateway.calls()


def test_a_wrong_address_is_named(bare, doctor, closed_port):
    said = doctor(ok=False, sandbox_gateway=f"127.0.0.1:{closed_port}", sandbox_mtls_dir=bare.mtls)
    assert "cannot reach the OpenShell gateway" in said and "Connection refused" in said
    assert "needs https://" in doctor(ok=False, sandbox_gateway=f"http://127.0.0.1:{bare.port}")


def test_a_bearer_token_is_sent_and_never_shown(gateway, doctor):
    gateway.misbehave(tokens=["right-token"])
    doctor(env={"OPENSHELL_BEARER_TOKEN": "right-token\n"})
    said = doctor(ok=False, sandbox_bearer_token="wrong-token")
    assert "Unauthenticated" in said and "wrong-token" not in said


def test_a_variable_cannot_redirect_the_environments_credentials(gateway, doctor):
    said = doctor(ok=False, sandbox_gateway=f"https://[::1]:{gateway.port}")
    assert "cannot replace the address in $OPENSHELL_GATEWAY_URL" in said and not gateway.calls()


def test_the_token_exchange_is_repeated_when_a_token_lapses(gateway, doctor, https, pki):
    issued = iter(["lapsed", "fresh"])
    gateway.misbehave(tokens=["fresh"])
    exchange = {
        "env": {"SSL_CERT_FILE": pki.server / "ca.crt"},
        "sandbox_auth_bridge_route": f"{https.url}/token",
    }
    https.replies["POST", "/token"] = lambda token: (
        token == "account" and {"access_token": next(issued, "fresh")}
    )
    doctor(sandbox_sa_token="account", **exchange)
    assert {call["token"] for call in gateway.calls()} == {"lapsed", "fresh"}
    said = doctor(ok=False, sandbox_sa_token="not-known", **exchange)
    assert "token exchange" in said and "403" in said and "not-known" not in said


@pytest.mark.parametrize("source", ["kubeconfig", "credential"])
def test_certificates_from_a_kubernetes_secret(bare, doctor, https, pki, playrunner, source):
    data = {path.name: encoded(path) for path in bare.mtls.iterdir()}
    https.replies["GET", SECRET_PATH] = lambda token: token == "cluster" and {"data": data}
    options = {"sandbox_gateway": bare.url, "sandbox_tls_source": "k8s_secret"}
    ca = pki.server / "ca.crt"
    if source == "credential":
        names = ["K8S_AUTH_HOST", "K8S_AUTH_API_KEY", "K8S_AUTH_SSL_CA_CERT"]
        options["env"] = dict(zip(names, [https.url, "cluster", ca], strict=True))
    else:
        cluster = {"server": https.url, "certificate-authority-data": encoded(ca)}
        config = {
            "current-context": "here",
            "contexts": [{"name": "here", "context": {"cluster": "c", "user": "u"}}],
            "clusters": [{"name": "c", "cluster": cluster}],
            "users": [
                {"name": "other", "user": {"token": "no"}},
                {"name": "u", "user": {"tokenFile": "token"}},
            ],
        }
        (playrunner.home / ".kube").mkdir()
        (playrunner.home / ".kube/config").write_text(yaml.safe_dump(config))
        (playrunner.home / ".kube/token").write_text("cluster\n")
    doctor(**options)
    assert "Secret ogo/absent: it answered 403" in doctor(
        ok=False, sandbox_secret_name="absent", **options
    )
    del data["tls.key"]
    assert "there is no tls.key of the Secret" in doctor(ok=False, **options)


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"sandbox_backend": "chroot"}, "openshell, container or bubblewrap, not `chroot`"),
        ({"sandbox_tls_source": "vault"}, "takes local_mtls_dir or k8s_secret"),
        ({"sandbox_policy": {"filesystem": {"readonly": []}}}, "unknown field `readonly`"),
        ({"sandbox_policy": {"network_policies": {}}}, "unknown field `network_policies`"),
        ({"sandbox_sa_token": "t"}, "needs `sandbox_auth_bridge_route`"),
        ({"sandbox_sa_token": "t", "sandbox_auth_bridge_route": "http://127.0.0.1"}, "https://"),
        ({"sandbox_memory_mib": 0}, "must be more than 0"),
        ({"sandbox_tls_source": "k8s_secret"}, "there is no kubeconfig at"),
    ],
)
def test_wrong_settings_are_named(gateway, doctor, variables, message):
    assert message in doctor(ok=False, **variables)
    assert not gateway.calls()
