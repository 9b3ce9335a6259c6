# OPC UA PubSub JSON, as from Azure's OPC Publisher. Have it send each value's status and time.
#
# opcua/json/data/col1 {"MessageType": "ua-data", "PublisherId": "col1", "Messages": [{"DataSetWriterId": 1, "Timestamp": "2026-01-01T00:00:00Z", "Payload": {"TI101": {"Value": 81.4}, "FI102": {"Value": 12}}}]}
# opcua/json/data/lab {"MessageType": "ua-data", "PublisherId": "lab", "Messages": [{"DataSetWriterId": 1, "Payload": {"C4": {"Value": 0.31, "SourceTimestamp": "2026-01-01T00:00:00Z"}}}]}

measurements:
  - topic: opcua/json/data/col1/#
    format: opcua
labs:
  # A field whose SourceTimestamp is the sample time.
  - topic: opcua/json/data/lab/#
    format: opcua
    tags: {C4: butane}

sensors:
  butane:
    inputs: [TI101, col1/1/FI102]  # a field, or publisher/writer/field
