"""A private certificate authority, and directories laid out as OpenShell's."""

import datetime
import ipaddress

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

PEM = serialization.Encoding.PEM
DAY = datetime.timedelta(days=1)
LOOPBACK = x509.SubjectAlternativeName(
    [
        x509.DNSName("localhost"),
        *(x509.IPAddress(ipaddress.ip_address(a)) for a in ("127.0.0.1", "::1")),
    ]
)


def named(name):
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])


class Pki:
    """`server` and `client` are directories that hold ca.crt, tls.crt and tls.key."""

    def __init__(self, directory):
        self.directory = directory
        self.key = ec.generate_private_key(ec.SECP256R1())
        self.name = named(f"authority {directory.name}")
        self.ca = self.sign(self.name, self.key, x509.BasicConstraints(True, None), 2)
        self.server, self.client = self.issue("server"), self.issue("client")

    def sign(self, subject, key, extension, days):
        now = datetime.datetime.now(datetime.UTC)
        builder = x509.CertificateBuilder(
            self.name,
            subject,
            key.public_key(),
            x509.random_serial_number(),
            now - 9 * DAY,
            now + days * DAY,
        )
        return (
            builder.add_extension(extension, False)
            .sign(self.key, hashes.SHA256())
            .public_bytes(PEM)
        )

    def issue(self, name, days=2):
        key = ec.generate_private_key(ec.SECP256R1())
        path = self.directory / name
        path.mkdir(parents=True)
        (path / "ca.crt").write_bytes(self.ca)
        (path / "tls.crt").write_bytes(self.sign(named(name), key, LOOPBACK, days))
        plain = serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        (path / "tls.key").write_bytes(key.private_bytes(PEM, *plain))
        return path
