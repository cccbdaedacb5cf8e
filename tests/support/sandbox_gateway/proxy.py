"""An HTTP proxy that reaches only the endpoints that it is given, as a gateway's does."""

import contextlib
import ctypes
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

CLONE_NEWNET = 0x40000000


def listen(namespace):
    """A listener on the loopback of a network namespace. Only this thread enters it."""
    if namespace:
        with open(namespace) as file:
            assert ctypes.CDLL(None).setns(file.fileno(), CLONE_NEWNET) == 0
    return socket.create_server(("127.0.0.1", 0))


def pump(source, sink):
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 16):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)


class Proxy:
    """`heads` lists the requests that it got.

    Only `inspected` endpoints take `%2F` in a path, and they refuse an upgrade to HTTP/2.
    """

    def __init__(self, endpoints, namespace=None, inspected=()):
        self.endpoints, self.inspected, self.heads = endpoints, inspected, []
        with ThreadPoolExecutor(1) as thread:
            self.listener = thread.submit(listen, namespace).result()
        self.port = self.listener.getsockname()[1]
        self.env = dict.fromkeys(["http_proxy", "https_proxy"], f"http://127.0.0.1:{self.port}")
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                client = self.listener.accept()[0]
                threading.Thread(target=self.serve, args=(client,), daemon=True).start()

    def serve(self, client):
        with client:
            head = client.recv(1 << 16)
            self.heads.append(head.decode())
            method, target, rest = head.split(b" ", 2)
            url = urlsplit(("//" if method == b"CONNECT" else "") + target.decode())
            inspected = (url.hostname, url.port) in self.inspected
            upgrades = inspected and b"upgrade: h2c" in head.lower()
            if upgrades or (url.hostname, url.port) not in self.endpoints:
                client.sendall(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n")
                return
            if "%2f" in url.path.lower() and not inspected:
                client.sendall(b"HTTP/1.1 400 Bad Request\r\nContent-Length: 0\r\n\r\n")
                return
            with socket.create_connection((url.hostname, url.port)) as server:
                if method == b"CONNECT":
                    client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                else:
                    server.sendall(b" ".join([method, url.path.encode(), rest]))
                threading.Thread(target=pump, args=(client, server), daemon=True).start()
                pump(server, client)

    def close(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()
