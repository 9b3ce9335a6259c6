"""Each sensor's variables in the address space, and their StatusCodes."""

import math
import time
from datetime import UTC

from asyncua import ua
from asyncua.server.server import Server
from asyncua.ua.attribute_ids import AttributeIds
from asyncua.ua.status_codes import StatusCodes

from softsensor.daemon.outputs.opcua.feed import FIELDS, NodeField, Update, Value
from softsensor.events import OUTLOOK

NAMESPACE = "urn:softsensor"
_CODES = (StatusCodes.Good, StatusCodes.Uncertain, StatusCodes.Bad)  # as QUALITIES


class SensorNodes:
    """One sensor's variables. They are bad except while an estimate is valid."""

    def __init__(self, server: Server, name: str, *, with_spec: bool) -> None:
        self._server, self._name = server, name
        self._fields = [field for field in FIELDS if with_spec or field.name not in OUTLOOK]
        self._ids: dict[str, ua.NodeId] = {}
        self._expires = math.inf

    async def create(self, unit: str) -> None:
        index = await self._server.register_namespace(NAMESPACE)

        def names(
            identifier: str, name: str, space: int = index
        ) -> tuple[ua.NodeId, ua.QualifiedName]:
            return ua.NodeId(ua.String(identifier), ua.Int16(index)), ua.QualifiedName(name, space)

        # No sensor's name has a slash, so the ids with one cannot clash with a variable's.
        parent = await self._server.nodes.objects.add_object(*names(f"{self._name}/", self._name))
        for field in self._fields:
            identifier = f"{self._name}.{field.name}"
            data_type = ua.NodeId(ua.Int32(ua.VariantType[field.data_type].value))
            node = await parent.add_variable(
                *names(identifier, field.name), None, datatype=data_type
            )
            self._ids[field.name] = node.nodeid
            for attribute, value in {
                AttributeIds.Description: ua.Variant(ua.LocalizedText(field.description)),
                AttributeIds.ValueRank: ua.Variant(ua.ValueRank.Scalar, ua.VariantType.Int32),
            }.items():
                await node.write_attribute(attribute, ua.DataValue(value))
            if field.in_unit and unit:
                # The unit is free text, and -1 says that it has no standard code.
                units = ua.EUInformation(UnitId=ua.Int32(-1), DisplayName=ua.LocalizedText(unit))
                await node.add_property(*names(f"{identifier}/unit", "EngineeringUnits", 0), units)
        await self.withdraw(StatusCodes.BadWaitingForInitialData, "there is no estimate yet")

    async def show(self, update: Update) -> None:
        self._expires = update.expires
        if await self.expire():
            return
        stamp = ua.DateTime.fromtimestamp(update.time, UTC)
        for field, value in zip(FIELDS, update.values, strict=True):
            code = _CODES[update.status] if field.graded else StatusCodes.Good
            if field.name in self._ids:
                await self._write(field, value, StatusCodes.Bad if value is None else code, stamp)

    async def expire(self) -> bool:
        """Withdraws the estimate if its time is up, and says whether it did."""
        if expired := time.monotonic() >= self._expires:
            await self.withdraw(StatusCodes.BadNoCommunication, "the estimate has expired")
        return expired

    async def withdraw(self, code: int, reason: str) -> None:
        self._expires, now = math.inf, ua.DateTime.now(UTC)
        for field in self._fields:
            if field.name == "reasons":
                await self._write(field, reason, StatusCodes.Good, now)
            else:
                await self._write(field, None, code, now)

    async def _write(self, field: NodeField, value: Value, code: int, stamp: ua.DateTime) -> None:
        data = ua.DataValue(
            ua.Variant(value, ua.VariantType["Null" if value is None else field.data_type]),
            StatusCode=ua.StatusCode(ua.UInt32(code)),
            SourceTimestamp=stamp,
            ServerTimestamp=ua.DateTime.now(UTC),
        )
        await self._server.write_attribute_value(self._ids[field.name], data)
