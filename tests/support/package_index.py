"""A package index on loopback, for pip and for cargo, with one small package for each."""

import hashlib
import io
import json
import re
import ssl
import sys
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support import tools

SLUG = 'def slug(text):\n    return text.lower().replace(" ", "-")\n'
WHEEL = "slug-1.0-py3-none-any.whl"


def wheel():
    files = {
        "slug.py": SLUG,
        "slug-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: slug\nVersion: 1.0\n",
        "slug-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n"
        "Tag: py3-none-any\n",
        "slug-1.0.dist-info/RECORD": "",
    }
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return data.getvalue()


def crate():
    files = {
        "Cargo.toml": '[package]\nname = "slug"\nversion = "1.0.0"\nedition = "2021"\n',
        "src/lib.rs": 'pub fn slug(text: &str) -> String { text.to_lowercase().replace(" ", "-") }',
    }
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w:gz") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(f"slug-1.0.0/{name}")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return data.getvalue()


def wheels(pins):
    """The files of the packages that tests/pins.toml lists under `pins`, and of what they need."""
    wanted = tools.PINS["pip"][pins]

    def download(path):
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--only-binary=:all:"]
        tools.install(*pip, "--dest", path, *wanted)

    return list(tools.cached(pins, wanted, download).glob("*.whl"))


class Index(ThreadingHTTPServer):
    """`requests` lists the paths that were asked for. With `certificates`, it speaks HTTPS."""

    daemon_threads = True

    def __init__(self, certificates=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if certificates:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificates / "tls.crt", certificates / "tls.key")
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"{'https' if certificates else 'http'}://{self.host}"
        self.requests, packed = [], crate()
        entry = {"name": "slug", "vers": "1.0.0", "deps": [], "features": {}, "yanked": False}
        entry["cksum"] = hashlib.sha256(packed).hexdigest()
        self.files = {
            "/cargo/config.json": json.dumps({"dl": f"{self.url}/crates"}).encode(),
            "/cargo/sl/ug/slug": json.dumps(entry).encode(),
            "/crates/slug/1.0.0/download": packed,
        }
        self.add_wheel(WHEEL, wheel())
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def add_wheel(self, name, data):
        project = re.sub(r"[_.]+", "-", name.split("-")[0]).lower()
        self.files[f"/simple/{project}/"] = f'<a href="/files/{name}">{name}</a>'.encode()
        self.files[f"/files/{name}"] = data

    def mirror(self, pins):
        for path in wheels(pins):
            self.add_wheel(path.name, path.read_bytes())

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        data = self.server.files.get(self.path)
        self.send_response(404 if data is None else 200)
        self.send_header("Content-Type", "text/html")
        self.send_header("Content-Length", str(len(data or b"")))
        self.end_headers()
        self.wfile.write(data or b"")

    def log_message(self, *_):
        pass
