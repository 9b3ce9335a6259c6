# Telegraf's MQTT output, with data_format = "json" and json_timestamp_units = "1ms".
#
# telegraf/gw1/col1 {"name": "col1", "tags": {"host": "gw1"}, "fields": {"TI101": 81.4, "FI102": 12}, "timestamp": 1767225600000}
# telegraf/gw1/lims {"name": "lims", "tags": {"host": "gw1"}, "fields": {"butane": 0.31}, "timestamp": 1767225600000}

measurements:
  - topic: telegraf/+/col1
    format: telegraf
    layout:
      group: name  # ignore the labels, since a container's `host` changes when it is replaced
labs:
  # The field named like the sensor, in a metric whose time is the sample time.
  - topic: telegraf/+/lims
    format: telegraf
    layout:
      group: name

sensors:
  butane:
    inputs: [TI101, col1/FI102]  # a field, or name/field
