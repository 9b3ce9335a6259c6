# Kepware IoT Gateway, with its standard template. Keep `q` and `t` in the template.
#
# iotgateway {"timestamp": 1767225600500, "values": [{"id": "Col1.PLC.TI101", "v": 81.4, "q": true, "t": 1767225600000}, {"id": "Col1.PLC.FI102", "v": 12, "q": true, "t": 1767225600000}]}
# iotgateway/lab {"timestamp": 1767232800000, "values": [{"id": "Lab.Col1.C4", "v": 0.31, "q": true, "t": 1767225600000}]}

measurements:
  - topic: iotgateway
    format: kepware
labs:
  # A tag whose `t` is the sample time. Give it an agent of its own, at QoS 1.
  - topic: iotgateway/lab
    format: kepware
    tags: {Lab.Col1.C4: butane}

sensors:
  butane:
    inputs: [TI101, Col1.PLC.FI102]  # the end of an id is enough, if no other id ends that way
