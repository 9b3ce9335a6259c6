"""Where asyncua's server would allow a client too much, or hide a bad status from it."""

import secrets
from collections.abc import Iterable
from typing import Any

from asyncua import ua
from asyncua.common.utils import ServiceError
from asyncua.crypto.permission_rules import User, UserRole
from asyncua.server.internal_server import InternalServer
from asyncua.server.internal_session import InternalSession
from asyncua.ua.status_codes import StatusCodes
from asyncua.ua.uaprotocol_auto import DataChangeFilter  # `ua` has only a subclass of it

_FASTEST = 100.0  # milliseconds between a subscription's messages


class ReadOnlyServer(InternalServer):
    """A server that no client can write to, with limits that suit a few control systems."""

    def __init__(self) -> None:
        super().__init__()
        self.allow_remote_admin = False
        # A user's certificate would be checked in place of the channel's.
        self.supported_tokens = (ua.AnonymousIdentityToken,)  # type: ignore[assignment]
        self.max_connections = 100
        self.max_subscriptions = 200
        self.max_monitored_item_queue_size = 100
        self.max_unacked_messages_per_subscription = 100

    def create_session(
        self, name: str, user: User | None = None, external: bool = False
    ) -> InternalSession:
        user = user or User(UserRole.Anonymous)
        return _ClientSession(self, self.aspace, self.subscription_service, name, user, external)

    def register_external_session(self, session: InternalSession) -> None:
        # asyncua numbers its tokens in order, and any channel that names one gets that session.
        session.auth_token = ua.NodeId(secrets.token_bytes(32))  # type: ignore[arg-type]
        super().register_external_session(session)

    def register_server(self, server: Any, conf: Any = None) -> None:
        """asyncua would list any server that asks, even without a session."""
        raise ServiceError(StatusCodes.BadServiceUnsupported)


class _ClientSession(InternalSession):
    """Revises what a client asks of its subscriptions."""

    async def create_subscription(
        self, params: ua.CreateSubscriptionParameters, *args: Any, **kwargs: Any
    ) -> ua.CreateSubscriptionResult:
        _slow_down(params)
        return await super().create_subscription(params, *args, **kwargs)

    def modify_subscription(
        self, params: ua.ModifySubscriptionParameters
    ) -> ua.ModifySubscriptionResult:
        _slow_down(params)
        return super().modify_subscription(params)

    async def create_monitored_items(
        self, params: ua.CreateMonitoredItemsParameters
    ) -> list[ua.MonitoredItemCreateResult]:
        _drop_deadbands(item.RequestedParameters for item in params.ItemsToCreate)
        return await super().create_monitored_items(params)

    async def modify_monitored_items(
        self, params: ua.ModifyMonitoredItemsParameters
    ) -> list[ua.MonitoredItemModifyResult]:
        _drop_deadbands(item.RequestedParameters for item in params.ItemsToModify)
        return await super().modify_monitored_items(params)


def _slow_down(params: ua.CreateSubscriptionParameters | ua.ModifySubscriptionParameters) -> None:
    params.RequestedPublishingInterval = ua.Double(
        max(_FASTEST, params.RequestedPublishingInterval)
    )


def _drop_deadbands(requests: Iterable[ua.MonitoringParameters]) -> None:
    """asyncua applies a deadband to changes of status too, so an expired value would stay good."""
    for request in requests:
        if isinstance(request.Filter, DataChangeFilter):
            request.Filter.DeadbandType = ua.UInt32(ua.DeadbandType.None_)
