"""The server's own certificate, and the folders of clients that it trusts and has refused."""

import contextlib
import logging
import socket
from collections.abc import Iterator
from datetime import UTC, datetime
from ipaddress import ip_address
from pathlib import Path

from asyncua.crypto import cert_gen
from asyncua.crypto.permission_rules import User, UserRole
from asyncua.server.internal_server import InternalServer
from asyncua.server.user_managers import UserManager
from cryptography import x509
from cryptography.hazmat.primitives.hashes import SHA1
from cryptography.hazmat.primitives.serialization import Encoding, load_pem_private_key
from cryptography.x509.oid import ExtendedKeyUsageOID

log = logging.getLogger(__name__)

_LIFE = 20 * 365  # days; an expiry would cut the control system off, long after anyone remembers
_MOST_REJECTED = 100


def own_certificate(folder: Path, host: str) -> tuple[x509.Certificate, object]:
    """The server's certificate and key, which are made the first time."""
    public, private = folder / "server.der", folder / "server-key.pem"
    if not public.exists():
        new, name = cert_gen.generate_private_key(), socket.gethostname()
        names = [x509.UniformResourceIdentifier(f"urn:{name}:softsensor"), x509.DNSName(name)]
        try:
            names += [] if (ip := ip_address(host)).is_unspecified else [x509.IPAddress(ip)]
        except ValueError:
            names.append(x509.DNSName(host))
        uses = [ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH]
        made = cert_gen.generate_self_signed_app_certificate(
            new, "softsensor", {}, names, uses, _LIFE
        )
        private.touch(0o600)
        private.write_bytes(cert_gen.dump_private_key_as_pem(new))
        public.write_bytes(made.public_bytes(Encoding.DER))
    try:
        certificate, key = _read(public), load_pem_private_key(private.read_bytes(), None)
        if key.public_key() != certificate.public_key():
            raise ValueError("they do not belong together")
        application_uri(certificate)
    except (OSError, ValueError, TypeError) as error:
        raise ValueError(
            f"{public} and {private.name} cannot be used ({error}); remove both to get new ones"
        ) from None
    return certificate, key


def application_uri(certificate: x509.Certificate) -> str:
    """Clients check that the server calls itself what its certificate does."""
    with contextlib.suppress(x509.ExtensionNotFound, IndexError):
        names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName)
        return names.value.get_values_for_type(x509.UniformResourceIdentifier)[0]
    raise ValueError("the certificate has no application URI")


def _read(path: Path) -> x509.Certificate:
    data = path.read_bytes()
    pem = b"-----BEGIN" in data
    return x509.load_pem_x509_certificate(data) if pem else x509.load_der_x509_certificate(data)


class TrustedClients(UserManager):
    """Lets in a client whose own certificate is in the `trusted` folder at that moment.

    asyncua opens a channel for anyone, even one without security, and its certificate validator
    sees only what a client claims. A user manager gets the certificate that signed the channel.
    """

    def __init__(self, folder: Path) -> None:
        self._trusted, self._rejected = folder / "trusted", folder / "rejected"
        for each in (self._trusted, self._rejected):
            each.mkdir(parents=True, exist_ok=True)

    def get_user(
        self,
        iserver: InternalServer,
        username: str | None = None,
        password: str | None = None,
        certificate: bytes | None = None,
    ) -> User | None:
        if not certificate:
            log.warning("refused an OPC UA client without security; set it to SignAndEncrypt")
            return None
        client = x509.load_der_x509_certificate(certificate)
        name = client.subject.rfc4514_string()[:200]
        if client not in self._certificates():
            log.warning(
                "refused the OPC UA client %s; to trust it, move %s into %s",
                *(name, self._keep_copy(client), self._trusted),
            )
            return None
        start, end = client.not_valid_before_utc, client.not_valid_after_utc
        if not start <= datetime.now(UTC) <= end:
            log.warning(
                "refused the OPC UA client %s, whose certificate is valid only from %s to %s",
                *(name, start, end),
            )
            return None
        return User(UserRole.User, name)

    def _certificates(self) -> Iterator[x509.Certificate]:
        for path in self._trusted.glob("*"):
            try:
                yield _read(path)
            except (OSError, ValueError) as error:
                log.warning("cannot read %s as a certificate: %s", path, error)

    def _keep_copy(self, client: x509.Certificate) -> Path:
        # The name is the thumbprint that OPC UA clients show.
        path = self._rejected / f"{client.fingerprint(SHA1()).hex()}.der"
        self._rejected.mkdir(exist_ok=True)
        path.write_bytes(client.public_bytes(Encoding.DER))
        copies = sorted(self._rejected.glob("*.der"), key=lambda each: each.stat().st_mtime)
        for old in copies[:-_MOST_REJECTED]:
            old.unlink()
        return path
