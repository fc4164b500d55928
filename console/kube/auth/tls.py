"""TLS settings for a cluster, built without a private key ever being written to a file."""

import os
import re
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from console.kube.api import KubeError, LoginFailed
from console.kube.auth.credential import KeyPair
from console.kube.config.entries import Cluster

_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[\w\s+/=]+-----END CERTIFICATE-----")


class _Context(ssl.SSLContext):
    """Applies `tls-server-name` at the handshake, because the SOCKS connector has no way to pass it along."""

    server_name = ""

    def wrap_bio(self, *args: Any, **options: Any) -> ssl.SSLObject:
        if self.server_name:
            options["server_hostname"] = self.server_name
        return super().wrap_bio(*args, **options)


def authority(cluster: Cluster) -> bytes:
    """Returns the cluster's own CA bundle, or empty bytes if the system's certificates are to be used."""
    if not cluster.certificate_authority:
        return cluster.certificate_authority_data
    try:
        return Path(cluster.certificate_authority).read_bytes()
    except OSError as error:
        raise KubeError(f"{error.filename}: {error.strerror}") from None


def tls_context(cluster: Cluster, key_pair: KeyPair | None) -> ssl.SSLContext:
    # Not create_default_context: from Python 3.13 it demands extensions that many clusters' certificates lack.
    context = _Context(ssl.PROTOCOL_TLS_CLIENT)
    context.server_name = cluster.tls_server_name
    # Go trusts any certificate in the bundle, be it a root or not.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    if cluster.insecure_skip_tls_verify:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    elif bundle := authority(cluster):
        try:
            context.load_verify_locations(cadata=b"\n".join(_CERTIFICATE.findall(bundle)).decode())
        except (ssl.SSLError, ValueError):
            raise KubeError("`certificate-authority` holds no valid PEM certificate") from None
    else:
        context.load_default_certs()

    if key_pair:
        try:
            with _piped(key_pair.certificate) as certificate, _piped(key_pair.key) as key:
                # Without a password, OpenSSL would ask for one on the terminal.
                context.load_cert_chain(certificate, key, password="")
        except OSError:
            raise LoginFailed("the client certificate and key are not a matching, unencrypted PEM pair") from None
    return context


@contextmanager
def _piped(data: bytes) -> Iterator[str]:
    """A path that yields `data` once. The ssl module takes keys only by path, and a file could outlive a SIGKILL."""
    reading, writing = os.pipe()
    try:
        with os.fdopen(writing, "wb", buffering=0) as pipe:
            # A pipe holds 64 KiB. Anything longer is cut and fails to load, where a blocking write would hang.
            os.set_blocking(writing, False)
            pipe.write(data)
        yield f"/dev/fd/{reading}"
    finally:
        os.close(reading)
