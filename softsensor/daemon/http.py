"""The read-only HTTP interface: metrics, health, JSON and the status page."""

from __future__ import annotations

import asyncio
import logging
import socket
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import TYPE_CHECKING, Annotated, Protocol, get_args

import msgspec
from aiohttp import web

from softsensor.events import EventKind, FatalError
from softsensor.views import metrics, page
from softsensor.views.detail import Detail, UnreadableLab, current

if TYPE_CHECKING:
    from softsensor.config import Config
    from softsensor.config.network import Http
    from softsensor.engine import Engine
    from softsensor.readouts import SensorView
    from softsensor.store import Store
    from softsensor.views.process import ProcessStats

log = logging.getLogger(__name__)

MAX_CONNECTIONS = 100  # each takes one of the 1,024 file descriptors that a service has
IDLE = 75.0  # seconds after which a silent connection is closed; longer than between two scrapes
MAX_LABS = 1000  # in one answer; `softsensor lab export` has them all
MAX_EVENTS = 100
MAX_UNREADABLE = 10
# Labs have their own table.
EVENT_KINDS = [kind for kind in get_args(EventKind) if kind not in ("lab", "import")]

HEADERS = {
    # Plotly writes inline styles. Nothing may run or load from anywhere but the daemon.
    "Content-Security-Policy": (
        "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src data:; "
        "base-uri 'none'; form-action 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


class DaemonState(Protocol):
    """What the pages show. It is read at each request, since a reload replaces its parts."""

    @property
    def config(self) -> Config: ...
    @property
    def engine(self) -> Engine: ...
    @property
    def store(self) -> Store: ...
    @property
    def stats(self) -> ProcessStats: ...


@asynccontextmanager
async def serving(source: DaemonState, settings: Http) -> AsyncIterator[None]:
    runner = web.AppRunner(
        application(source), access_log=None, shutdown_timeout=1, keepalive_timeout=IDLE
    )

    def admit() -> asyncio.Protocol:
        """The oldest connections make room, so that idle ones cannot lock a scrape out."""
        assert runner.server
        for old in runner.server.connections[: 1 - MAX_CONNECTIONS]:
            if old.transport:
                with suppress(OSError):  # unlike `close`, this does not wait for a stalled reader
                    old.transport.get_extra_info("socket").shutdown(socket.SHUT_RDWR)
        return runner.server()

    async with AsyncExitStack() as stack:
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        try:
            loop = asyncio.get_running_loop()
            server = await loop.create_server(admit, settings.host, settings.port)
        except OSError as error:
            raise FatalError(
                f"cannot serve HTTP at {settings.listen} ({error.strerror}); change `http.listen`"
            ) from None
        stack.callback(server.close)
        log.info("status page at http://%s:%s/", *server.sockets[0].getsockname()[:2])
        yield


def application(source: DaemonState) -> web.Application:
    routes = web.RouteTableDef()
    files = page.files()

    def views() -> list[SensorView]:
        return [current(source.engine.view(name)) for name in source.config.sensors]

    def for_page(**content: object) -> web.Response:
        return _json({"daemon": page.Daemon.of(source.config, source.stats), **content})

    @routes.get("/metrics")
    async def scrape(_: web.Request) -> web.Response:
        body = metrics.render(views(), source.stats)
        return web.Response(body=body, content_type="text/plain; version=0.0.4", charset="utf-8")

    @routes.get("/healthz")
    async def health(_: web.Request) -> web.Response:
        if offline := source.stats.offline:
            return web.Response(status=503, text=f"not subscribed to {' or '.join(offline)}\n")
        return web.Response(text="ok\n")

    @routes.get("/api/sensors")
    async def sensors(_: web.Request) -> web.Response:
        return _json(views())

    @routes.get("/api/overview")
    async def overview(_: web.Request) -> web.Response:
        return for_page(sensors=[page.brief(view) for view in views()])

    @routes.get("/api/sensor")
    async def sensor(request: web.Request) -> web.Response:
        try:
            query = msgspec.convert(dict(request.query), _Query, strict=False)
        except msgspec.ValidationError as error:
            raise web.HTTPBadRequest(text=f"{error}\n") from None
        if query.name not in source.config.sensors:
            raise web.HTTPNotFound(text=f"There is no sensor named {query.name}.\n")
        return for_page(detail=_detail(source, query))

    @routes.get("/")
    @routes.get("/assets/{name}")
    async def asset(request: web.Request) -> web.FileResponse:
        if path := files.get(request.match_info.get("name", "status.html")):
            return web.FileResponse(path)
        raise web.HTTPNotFound

    app = web.Application()
    app.add_routes(routes)
    app.on_response_prepare.append(_add_headers)
    return app


_Seconds = Annotated[float, msgspec.Meta(ge=0, le=1e12)]


class _Query(msgspec.Struct):
    """The URL parameters of a request about one sensor."""

    name: str
    span: _Seconds | None = None  # of trend
    # The period whose move is explained; by default from the last lab until now.
    since: _Seconds | None = None
    until: _Seconds | None = None

    def __post_init__(self) -> None:
        if self.until is not None and (self.since is None or self.since > self.until):
            raise ValueError("`until` needs a `since` that is no later")


def _detail(source: DaemonState, query: _Query) -> Detail:
    view = current(source.engine.view(query.name))
    trend = page.until_now(source.engine.trend(query.name), view)
    unreadable = source.store.unreadable(MAX_UNREADABLE)
    return Detail(
        view=view,
        trend=page.recent(trend, view, query.span),
        labs=source.store.labs_to_show(query.name, MAX_LABS),
        events=source.store.events(query.name, limit=MAX_EVENTS, kinds=EVENT_KINDS),
        movement=source.engine.movement(query.name, query.since, query.until),
        unreadable=[UnreadableLab(time, topic, reason) for time, topic, _, reason in unreadable],
    )


def _json(content: object) -> web.Response:
    return web.Response(body=msgspec.json.encode(content), content_type="application/json")


async def _add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(HEADERS)
