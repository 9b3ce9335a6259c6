# Ignition's UNS Transmitter. For MQTT Transmission's usual Sparkplug B, see sparkplug.yaml.
#
# unsAv1.0/Acme/Col1/TI101 {"name": "TI101", "dataType": "Float", "value": 81.4, "timestamp": 1767225600000, "qualityCode": 192}
# unsAv1.0/Acme/Col1/FI102 {"name": "FI102", "dataType": "Int32", "value": 12, "timestamp": 1767225600000, "qualityCode": 192}
# unsAv1.0/Acme/Lab/C4 {"name": "C4", "dataType": "Float", "value": 0.31, "timestamp": 1767225600000, "qualityCode": 192}

measurements:
  - topic: unsAv1.0/Acme/Col1/#
    format: ignition
labs:
  # A memory tag that is written with the sample time as its timestamp.
  - topic: unsAv1.0/Acme/Lab/#
    format: ignition
    tags: {C4: butane}

sensors:
  butane:
    inputs: [TI101, Col1/FI102]
