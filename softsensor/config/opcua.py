"""An entry of `outputs` that makes the daemon an OPC UA server."""

from ipaddress import ip_address
from typing import Literal

from softsensor.config.network import Listener


class OpcUaOutput(Listener, frozen=True, kw_only=True):
    """A read-only OPC UA server."""

    usual_port = 4840
    format: Literal["opcua"]
    listen: str = f"127.0.0.1:{usual_port}"
    security: Literal["auto", "certificates", "none"] = "auto"

    @property
    def secure(self) -> bool:
        """Whether only signed and encrypted sessions from trusted clients are allowed."""
        return not self.on_loopback if self.security == "auto" else self.security != "none"

    @property
    def on_loopback(self) -> bool:
        try:
            return ip_address(self.host).is_loopback
        except ValueError:
            return self.host.lower() == "localhost"
