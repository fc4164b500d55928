"""The certificate authority of one cluster, and the kubeconfigs that trust it."""

import json
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta
from pathlib import Path
from uuid import uuid4

import trustme
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID


class Authority:
    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._ca = trustme.CA()
        self.file = directory / "ca.crt"
        self._ca.cert_pem.write_to_path(self.file)

    def server_cert(self, *names: str) -> tuple[Path, Path]:
        issued = self._ca.issue_cert(*names)
        return self._save(issued.cert_chain_pems[0].bytes(), issued.private_key_pem.bytes())

    def client_cert(self, user: str, groups: Iterable[str]) -> tuple[Path, Path]:
        """Kubernetes reads a group from each organisation of the subject, and trustme always writes exactly one."""
        subject = [x509.NameAttribute(NameOID.ORGANIZATION_NAME, group) for group in groups]
        subject.append(x509.NameAttribute(NameOID.COMMON_NAME, user))
        key = ec.generate_private_key(ec.SECP256R1())
        now = datetime.now(UTC)
        certificate = (
            x509.CertificateBuilder()
            .subject_name(x509.Name(subject))
            .issuer_name(x509.load_pem_x509_certificate(self._ca.cert_pem.bytes()).subject)
            .public_key(key.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(now - timedelta(hours=1))
            .not_valid_after(now + timedelta(days=30))
            .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH]), critical=False)
            .sign(serialization.load_pem_private_key(self._ca.private_key_pem.bytes(), None), hashes.SHA256())
        )
        return self._save(certificate.public_bytes(serialization.Encoding.PEM), _pem(key))

    def _save(self, certificate: bytes, key: bytes) -> tuple[Path, Path]:
        stem = self._directory / uuid4().hex[:8]
        certificate_file, key_file = stem.with_suffix(".crt"), stem.with_suffix(".key")
        certificate_file.write_bytes(certificate)
        key_file.write_bytes(key)
        return certificate_file, key_file


def signing_key() -> bytes:
    return _pem(ec.generate_private_key(ec.SECP256R1()))


def _pem(key: ec.EllipticCurvePrivateKey) -> bytes:
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
    )


def write_kubeconfig(path: Path, server: str, ca_file: Path, logins: Mapping[str, tuple[str, str]]) -> None:
    """`logins` gives each context its user and token. The first is the current context."""
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": next(iter(logins)),
        "clusters": [{"name": "test", "cluster": {"server": server, "certificate-authority": str(ca_file)}}],
        "contexts": [
            {"name": context, "context": {"cluster": "test", "user": user}} for context, (user, _) in logins.items()
        ],
        "users": [{"name": user, "user": {"token": token}} for user, token in logins.values()],
    }
    path.write_text(json.dumps(config, indent=2))
