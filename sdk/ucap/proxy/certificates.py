"""The proxy's private certificate authority, and the certificates that it makes for sites."""

import base64
import fcntl
import hashlib
import os
import secrets
import ssl
import tempfile
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from ipaddress import ip_address
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    PublicFormat,
    load_pem_private_key,
)
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

CERTIFICATE_FILE = "ca.pem"
KEY_FILE = "ca-key.pem"  # The key and the certificate together, so that they cannot be mismatched.
CA_LIFETIME = timedelta(days=3650)
SITE_LIFETIME = timedelta(days=7)
CLOCK_SKEW = timedelta(days=1)
CACHED_SITES = 1000


class AuthorityError(Exception):
    """The CA folder cannot be used."""


class Authority:
    """Loads the CA from its folder, making it on first use."""

    def __init__(self, folder: Path) -> None:
        self.certificate_path = folder.absolute() / CERTIFICATE_FILE
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._key, self._certificate = _load_or_create(folder)
        except OSError as error:
            raise AuthorityError(f"The CA folder cannot be used: {error}.") from error
        self.certificate_pem = self._certificate.public_bytes(Encoding.PEM)
        self._site_key = ec.generate_private_key(ec.SECP256R1())
        self._get_context = lru_cache(CACHED_SITES)(self._create_context)

    @property
    def key_hash(self) -> str:
        """The hash of the CA's public key, as Chromium's `--ignore-certificate-errors-spki-list` takes it."""
        public_key = self._key.public_key().public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
        return base64.b64encode(hashlib.sha256(public_key).digest()).decode()

    def get_context(self, host: str) -> ssl.SSLContext:
        """Return a TLS context that answers as this host, and refuses a client that asks for another."""
        return self._get_context(host, datetime.now(UTC).date())

    def _create_context(self, host: str, day: date) -> ssl.SSLContext:
        """Make a host's context. `day` is for the cache, which so never serves an expired certificate."""

        def check_server_name(connection: object, name: str | None, context: object) -> int | None:
            is_same = name is None or name.lower().removesuffix(".") == host
            return None if is_same else ssl.ALERT_DESCRIPTION_UNRECOGNIZED_NAME

        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.set_alpn_protocols(["h2", "http/1.1"])
        context.sni_callback = check_server_name
        with tempfile.NamedTemporaryFile() as chain:  # `ssl` loads certificates only from files.
            chain.write(_encode(self._site_key, self._issue(host)) + self.certificate_pem)
            chain.flush()
            context.load_cert_chain(chain.name)
        return context

    def _issue(self, host: str) -> x509.Certificate:
        name: x509.GeneralName
        try:
            name = x509.IPAddress(ip_address(host))
        except ValueError:
            name = x509.DNSName(host)
        issuer_id = x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key())
        return (
            _start_certificate(_build_name("ucap proxy"), self._site_key, SITE_LIFETIME)
            .issuer_name(self._certificate.subject)
            .add_extension(x509.SubjectAlternativeName([name]), critical=False)
            .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
            .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
            .add_extension(issuer_id, critical=False)
            .sign(self._key, hashes.SHA256())
        )


def _load_or_create(folder: Path) -> tuple[ec.EllipticCurvePrivateKey, x509.Certificate]:
    key_path, certificate_path = folder / KEY_FILE, folder / CERTIFICATE_FILE
    lock = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Proxies that start together must end up with one CA.
        if not key_path.exists():
            _write_atomically(key_path, _create_authority(), 0o600)
        key, certificate = _read_authority(key_path)
        pem = certificate.public_bytes(Encoding.PEM)
        if not certificate_path.exists() or certificate_path.read_bytes() != pem:
            _write_atomically(certificate_path, pem, 0o644)
        return key, certificate
    finally:
        os.close(lock)


def _read_authority(path: Path) -> tuple[ec.EllipticCurvePrivateKey, x509.Certificate]:
    remedy = "Delete it to have a new CA made, and give clients the new ca.pem."
    if (status := path.stat()).st_mode & 0o077 or status.st_uid != os.geteuid():
        raise AuthorityError(f"{path} must belong to this user, with mode 600. {remedy}")
    try:
        pem = path.read_bytes()
        key, certificate = load_pem_private_key(pem, None), x509.load_pem_x509_certificate(pem)
    except (ValueError, TypeError):
        key = None
    if not isinstance(key, ec.EllipticCurvePrivateKey):
        raise AuthorityError(f"{path} is not a key that the proxy made. {remedy}")
    if certificate.not_valid_after_utc < datetime.now(UTC):
        raise AuthorityError(f"The CA in {path} has expired. {remedy}")
    return key, certificate


def _create_authority() -> bytes:
    key, name = ec.generate_private_key(ec.SECP256R1()), _build_name(f"ucap proxy CA {secrets.token_hex(4)}")
    usage = x509.KeyUsage(
        digital_signature=False,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        key_cert_sign=True,
        crl_sign=True,
        encipher_only=False,
        decipher_only=False,
    )
    certificate = (
        _start_certificate(name, key, CA_LIFETIME)
        .issuer_name(name)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(usage, critical=True)
        .sign(key, hashes.SHA256())
    )
    return _encode(key, certificate)


def _start_certificate(
    subject: x509.Name, key: ec.EllipticCurvePrivateKey, lifetime: timedelta
) -> x509.CertificateBuilder:
    now = datetime.now(UTC)
    return (
        x509.CertificateBuilder()
        .subject_name(subject)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - CLOCK_SKEW)
        .not_valid_after(now + lifetime)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    )


def _build_name(common_name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name)])


def _encode(key: ec.EllipticCurvePrivateKey, certificate: x509.Certificate) -> bytes:
    key_pem = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    return key_pem + certificate.public_bytes(Encoding.PEM)


def _write_atomically(path: Path, content: bytes, mode: int) -> None:
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
        file.write(content)
        file.flush()
        os.fchmod(file.fileno(), mode)
        os.fsync(file.fileno())
    Path(file.name).replace(path)
