"""Reading the secrets and certificates that the `mqtt` section points to."""

import os
import ssl
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from softsensor.config.network import Mqtt, Secret, Tls
from softsensor.events import UsageError


@dataclass(frozen=True)
class Credentials:
    """What a connection needs to log in to the broker."""

    username: str | None = field(repr=False)
    password: str | None = field(repr=False)
    tls: ssl.SSLContext | None

    @classmethod
    def read(cls, settings: Mqtt) -> "Credentials":
        url = settings.parts
        return cls(
            _reveal("username", settings.username or unquote(url.username or "")),
            _reveal("password", settings.password or unquote(url.password or "")),
            _context(settings.tls) if settings.encrypted else None,
        )


def _reveal(key: str, secret: str | Secret) -> str | None:
    if isinstance(secret, str):
        return secret or None
    if secret.env:
        source, text = f"the environment variable {secret.env}", os.environ.get(secret.env)
    else:
        path = secret.file or _credential(key, str(secret.credential))
        try:
            source, text = str(path), path.read_text("utf-8-sig").rstrip("\r\n")
        except OSError as error:
            raise UsageError(f"mqtt.{key}: cannot read {path}: {error.strerror}") from None
        except UnicodeError:
            raise UsageError(f"mqtt.{key}: save {path} as UTF-8") from None
    if not text:
        raise UsageError(f"mqtt.{key}: {source} is empty or not set")
    return text


def _credential(key: str, name: str) -> Path:
    """The file in which systemd hands a credential to the service."""
    if folder := os.environ.get("CREDENTIALS_DIRECTORY"):
        return Path(folder, name)
    raise UsageError(
        f"mqtt.{key}: the credential {name} comes from systemd; outside the service, "
        "set CREDENTIALS_DIRECTORY to the folder that holds it"
    )


def _context(tls: Tls) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=tls.ca_file)
    except OSError as error:
        raise UsageError(f"mqtt.tls: cannot load {tls.ca_file}: {error.strerror}") from None
    # The same on every Python. From 3.13 the default also refuses an authority whose certificate
    # lacks an extension such as key usage, as a plant's own often does.
    context.verify_flags = ssl.VERIFY_X509_TRUSTED_FIRST | ssl.VERIFY_X509_PARTIAL_CHAIN
    if tls.cert_file:
        key = _credential("tls", tls.key_credential) if tls.key_credential else tls.key_file
        try:
            # With no password given, OpenSSL would ask the terminal for one.
            context.load_cert_chain(tls.cert_file, key, password="")
        except OSError as error:
            raise UsageError(
                f"mqtt.tls: cannot load {tls.cert_file} with the key in {key or 'it'}: "
                f"{error.strerror}; both must be PEM files, and the key not encrypted"
            ) from None
    return context
