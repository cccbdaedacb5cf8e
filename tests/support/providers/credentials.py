"""The credentials that the stand-ins accept, and the checks that a cloud would make."""

import base64
import functools
import hashlib
import hmac
import json
import re
import urllib.parse

from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa

KEY = "stand-in-key-0123456789"
GOOGLE_TOKEN = "stand-in-google-token"
GOOGLE_USER = {"client_id": "id", "client_secret": "stand-in", "refresh_token": "stand-in-refresh"}
AWS_ID, AWS_SECRET, AWS_SESSION = "STANDINACCESSKEY", "stand-in/aws+secret", "stand-in-session"
AWS_REGION = "eu-west-1"
AWS_ROLE = {
    "AccessKeyId": AWS_ID,
    "SecretAccessKey": AWS_SECRET,
    "Token": AWS_SESSION,
    "Expiration": "2100-01-01T00:00:00Z",
}


@functools.cache
def private_key():
    return rsa.generate_private_key(public_exponent=65537, key_size=2048)


def service_account(token_uri):
    pem = private_key().private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    account = {"type": "service_account", "client_email": "review@example.invalid"}
    return json.dumps({**account, "private_key": pem.decode(), "token_uri": token_uri})


def google_token(form):
    """Exchanges a service account's signed assertion (RFC 7523), or a user's refresh token."""
    granted = {"access_token": GOOGLE_TOKEN, "expires_in": 3600, "token_type": "Bearer"}
    if form.startswith("{"):
        assert json.loads(form) == {"grant_type": "refresh_token", **GOOGLE_USER}
        return granted
    signed, _, signature = urllib.parse.parse_qs(form)["assertion"][0].rpartition(".")
    signature = base64.urlsafe_b64decode(signature + "==")
    public = private_key().public_key()
    public.verify(signature, signed.encode(), padding.PKCS1v15(), hashes.SHA256())
    claims = json.loads(base64.urlsafe_b64decode(signed.split(".")[1] + "=="))
    assert claims["scope"].endswith("/auth/cloud-platform")
    return granted


def is_signed(service, path, headers, body):
    """Whether the request has a right Signature Version 4."""
    form = r"AWS4-HMAC-SHA256 Credential=(\w+)/(\S+), SignedHeaders=(\S+), Signature=(\w+)"
    found = re.fullmatch(form, headers.get("authorization", ""))
    if not found or found[1] != AWS_ID or headers.get("x-amz-security-token") != AWS_SESSION:
        return False
    date = headers["x-amz-date"]
    scope = [date[:8], AWS_REGION, service, "aws4_request"]
    signed = "".join(f"{name}:{headers[name].strip()}\n" for name in found[3].split(";"))
    digest = hashlib.sha256(body).hexdigest()
    canonical = "\n".join(["POST", urllib.parse.quote(path), "", signed, found[3], digest])
    key = f"AWS4{AWS_SECRET}".encode()
    for part in scope:
        key = hmac.digest(key, part.encode(), "sha256")
    digest = hashlib.sha256(canonical.encode()).hexdigest()
    message = "\n".join(["AWS4-HMAC-SHA256", date, "/".join(scope), digest])
    return hmac.digest(key, message.encode(), "sha256").hex() == found[4]
