"""The `mqtt` and `http` sections. No message here repeats a value, since it may be a secret."""

import re
from pathlib import Path
from typing import ClassVar, Literal
from urllib.parse import SplitResult, urlsplit

from softsensor.config.values import Duration, Section

_PORTS = {"mqtt": 1883, "mqtts": 8883, "ws": 80, "wss": 443}


class Secret(Section, frozen=True):
    """Where a user name or password is kept: a file, a variable or a systemd credential."""

    file: Path | None = None
    env: str | None = None
    credential: str | None = None

    def __post_init__(self) -> None:
        if sum(map(bool, (self.file, self.env, self.credential))) != 1:
            raise ValueError("give exactly one of `file`, `env` and `credential`")


class Tls(Section, frozen=True):
    """The broker is always verified: against `ca_file`, or else the system's authorities."""

    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None
    key_credential: str | None = None

    def __post_init__(self) -> None:
        if self.key_file and self.key_credential:
            raise ValueError("give `key_file` or `key_credential`, not both")
        if (self.key_file or self.key_credential) and not self.cert_file:
            raise ValueError("a key needs its certificate; add `cert_file`")


class Mqtt(Section, frozen=True):
    """The broker, how to log in to it, and the prefix of the topics that the daemon publishes."""

    url: str = "mqtt://127.0.0.1:1883"
    prefix: str = "softsensor"
    protocol: Literal["auto", "3.1.1", "5", 5] = "auto"
    client_id: str | None = None
    username: str | Secret | None = None
    password: str | Secret | None = None
    tls: Tls = Tls()
    keepalive: Duration = Duration(15)

    def __post_init__(self) -> None:
        if not _is_broker_url(self.url):
            raise ValueError(
                "`url` must look like mqtt://host:1883, or start with mqtts://, ws:// or wss://; "
                "give a password that has special characters as `password`"
            )
        if self.tls != Tls() and not self.encrypted:
            raise ValueError("`tls` has no effect unless `url` starts with mqtts:// or wss://")
        if (self.password or self.parts.password) and not (self.username or self.parts.username):
            raise ValueError("a password needs a user; add `username`")
        if not re.fullmatch(r"(?!\$)[^+#]{0,199}[^+#/]", self.prefix) or not (
            self.prefix.isprintable()
        ):
            raise ValueError("`prefix` must be a topic with no + or #, leading $ or trailing /")
        if self.client_id is not None and not re.fullmatch(r"[\w.:@-]{1,100}", self.client_id):
            raise ValueError("`client_id` may hold up to 100 letters, digits and . : @ _ -")
        if not 1 <= self.keepalive <= 3600:
            raise ValueError("`keepalive` must be between 1s and 1h")

    def __repr__(self) -> str:
        return f"Mqtt({self.address})"

    @property
    def parts(self) -> SplitResult:
        return urlsplit(self.url)

    @property
    def port(self) -> int:
        return self.parts.port or _PORTS[self.parts.scheme]

    @property
    def encrypted(self) -> bool:
        return self.parts.scheme in ("mqtts", "wss")

    @property
    def address(self) -> str:
        """The URL without its user, password, path and query: the only form fit to show."""
        return f"{self.parts.scheme}://{self.parts.netloc.rpartition('@')[2]}"


def _is_broker_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        host, port = (parts.hostname or "").encode("idna"), parts.port
    except ValueError:
        return False
    # An @ after the host means that a / ? or # in the password has split the URL wrongly.
    whole = url.count("@") == parts.netloc.count("@")
    return parts.scheme in _PORTS and bool(host) and port != 0 and whole


class Listener(Section, frozen=True):
    """A section for a server, which says where it listens."""

    usual_port: ClassVar[int]
    listen: str

    def __post_init__(self) -> None:
        if not re.fullmatch(r"(\[[\w:.%]+\]|[\w.-]+):\d{1,5}", self.listen) or self.port > 65535:
            port = type(self).usual_port
            raise ValueError(
                f"`listen` must be host:port, as in 127.0.0.1:{port} or 0.0.0.0:{port}"
            )

    @property
    def host(self) -> str:
        return self.listen.rpartition(":")[0].strip("[]")

    @property
    def port(self) -> int:
        return int(self.listen.rpartition(":")[2])


class Http(Listener, frozen=True):
    """Where the status page and the metrics are served."""

    usual_port = 9464
    listen: str = f"127.0.0.1:{usual_port}"
