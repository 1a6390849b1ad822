"""A certificate authority for one cluster's Services. It lives as long as the stand-ins' process."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

NAME = "gpufleet sandbox"
_KEY = ec.generate_private_key(ec.SECP256R1())


@cache
def root_certificate() -> bytes:
    return _signed(NAME, _KEY, x509.BasicConstraints(ca=True, path_length=0))


def issue(hosts: Sequence[str]) -> dict[str, bytes]:
    """The files of a TLS Secret for a server with these DNS names."""
    key = ec.generate_private_key(ec.SECP256R1())
    return {
        "ca.crt": root_certificate(),
        "tls.crt": _signed("server", key, x509.SubjectAlternativeName(map(x509.DNSName, hosts))),
        "tls.key": key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()),
    }


def issue_into(folder: Path, hosts: Sequence[str]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in issue(hosts).items():
        (folder / name).write_bytes(content)


def _signed(subject: str, key: ec.EllipticCurvePrivateKey, extension: x509.ExtensionType) -> bytes:
    now = datetime.now(UTC)
    builder = x509.CertificateBuilder(
        issuer_name=x509.Name.from_rfc4514_string(f"CN={NAME}"),
        subject_name=x509.Name.from_rfc4514_string(f"CN={subject}"),
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
        not_valid_before=now - timedelta(hours=1),
        not_valid_after=now + timedelta(days=365),
    )
    signed = builder.add_extension(extension, critical=True).sign(_KEY, hashes.SHA256())
    return signed.public_bytes(Encoding.PEM)
