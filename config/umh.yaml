# United Manufacturing Hub. Classic and Core payloads may be mixed.
#
# umh/v1/acme/col1/_historian {"timestamp_ms": 1767225600000, "feed": {"FI102": 12}}
# umh/v1/acme/col1/_historian/TI101 {"timestamp_ms": 1767225600000, "value": 81.4}
# umh/v1/acme/lab/_historian/butane {"timestamp_ms": 1767225600000, "value": 0.31}

measurements:
  - topic: umh/v1/acme/col1/_historian/#
    format: umh
labs:
  # The tag named like the sensor, with the sample time as timestamp_ms.
  - topic: umh/v1/acme/lab/_historian/#
    format: umh

sensors:
  butane:
    inputs: [TI101, feed.FI102]
