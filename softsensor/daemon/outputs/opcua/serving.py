"""The OPC UA server's process. It reads the daemon's feed on stdin, and ends when that does."""

import asyncio
import logging
import os
import resource
import socket
import sys
from pathlib import Path

import msgspec
from asyncua import ua
from asyncua.server.server import Server
from asyncua.ua.status_codes import StatusCodes

from softsensor.daemon import logs
from softsensor.daemon.outputs.opcua.feed import READY, Setup, Update
from softsensor.daemon.outputs.opcua.guards import ReadOnlyServer
from softsensor.daemon.outputs.opcua.nodes import SensorNodes
from softsensor.daemon.outputs.opcua.trust import TrustedClients, application_uri, own_certificate
from softsensor.memory import tidy_up

log = logging.getLogger("softsensor.opcua")

_TICK = 0.1  # seconds between looks for expired estimates
_FAREWELL = 1.2  # seconds for subscribers to hear that the values are bad
_LONGEST_LINE = 2**24  # bytes
_LARGEST_REQUEST = 2**22  # bytes
_MOST_GROWTH = 3  # times the memory at the start
_NICENESS = 10
_ENCRYPTED = [
    ua.SecurityPolicyType.Basic256Sha256_SignAndEncrypt,
    ua.SecurityPolicyType.Aes128Sha256RsaOaep_SignAndEncrypt,
    ua.SecurityPolicyType.Aes256Sha256RsaPss_SignAndEncrypt,
]


async def _build(setup: Setup) -> Server:
    settings, folder, core = setup.settings, Path(setup.folder), ReadOnlyServer()
    server, uri = Server(core), f"urn:{socket.gethostname()}:softsensor"
    server.name = server.manufacturer_name = "softsensor"
    server.product_uri, server.application_type = "urn:softsensor", ua.ApplicationType.Server
    server.limits.max_message_size = _LARGEST_REQUEST
    server.set_endpoint(f"opc.tcp://{settings.listen}")
    server.set_security_policy(
        _ENCRYPTED if settings.secure else [ua.SecurityPolicyType.NoSecurity]
    )
    if settings.secure:
        core.set_user_manager(TrustedClients(folder))
        core.certificate, core.private_key = own_certificate(folder, settings.host)
        uri = application_uri(core.certificate)
    await server.init()
    await server.set_application_uri(uri)
    return server


async def _listen(server: Server, setup: Setup) -> None:
    settings = setup.settings
    try:
        await server.start()
    except OSError as error:
        raise ValueError(f"{error.strerror}; change `listen` under `outputs`") from None
    if settings.secure:
        log.info(
            "OPC UA at opc.tcp://%s, for the clients in %s/trusted", settings.listen, setup.folder
        )
    elif settings.on_loopback:
        log.info("OPC UA at opc.tcp://%s", settings.listen)
    else:
        log.warning("OPC UA at opc.tcp://%s, unencrypted and open to anyone", settings.listen)


def _peak_memory() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


async def _watch(sensors: list[SensorNodes]) -> None:
    # asyncua bounds neither a connection's buffers nor the number of monitored items.
    limit = _MOST_GROWTH * _peak_memory()
    while _peak_memory() < limit:
        for sensor in sensors:
            await sensor.expire()
        await asyncio.sleep(_TICK)
    log.error("the OPC UA server's clients have made it use too much memory")
    os._exit(1)


async def _serve() -> None:
    feed = asyncio.StreamReader(_LONGEST_LINE)
    loop = asyncio.get_running_loop()
    await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(feed), sys.stdin)
    setup = msgspec.json.decode(await feed.readline(), type=Setup)
    try:
        server = await _build(setup)
        sensors = {
            name: SensorNodes(server, name, with_spec=name in setup.with_spec)
            for name in setup.units
        }
        for name, sensor in sensors.items():
            await sensor.create(setup.units[name])
        await _listen(server, setup)
    except (OSError, ValueError) as error:
        print(error, flush=True)
        os._exit(1)
    tidy_up()
    os.nice(_NICENESS)  # however much the clients ask for, the daemon comes first
    os.write(sys.stdout.fileno(), READY)
    async with asyncio.TaskGroup() as group:
        group.create_task(_watch(list(sensors.values())))
        while (line := await feed.readline()).endswith(b"\n"):
            update = msgspec.json.decode(line, type=Update)
            await sensors[update.sensor].show(update)
        for sensor in sensors.values():
            await sensor.withdraw(StatusCodes.BadOutOfService, "the daemon has stopped")
        if server.iserver.subscription_service.subscriptions:
            await asyncio.sleep(_FAREWELL)
        os._exit(0)


if __name__ == "__main__":
    logs.configure()
    # It would add a traceback to the failure to listen, which the daemon reports.
    logging.getLogger("asyncua.server.server").setLevel(logging.CRITICAL)
    asyncio.run(_serve())
