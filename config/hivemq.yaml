# HiveMQ Edge. Turn metadata on in an OPC UA adapter's mappings, or a bad status cannot be seen.
#
# edge/col1/TI101 {"value": 81.4, "timestamp": 1767225600000}
# edge/col1/flow {"value": 12, "timestamp": 1767225600000, "tagName": "FI102"}
# plant/labs/butane {"sensor": "butane", "sampled_at": "2026-01-01T00:00:00Z", "value": 0.31}

measurements:
  - topic: edge/col1/#
    format: hivemq
labs:
  - topic: plant/labs/#

sensors:
  butane:
    inputs: [TI101, FI102]  # the end of the topic, or the tagName
