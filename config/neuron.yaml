# EMQX Neuron, in its values format or its tags format.
#
# /neuron/mqtt/plc1/col1 {"node": "plc1", "group": "col1", "timestamp": 1767225600000, "values": {"TI101": 81.4, "FI102": 12}, "errors": {}}
# /neuron/mqtt/gc/results {"node": "gc", "group": "results", "timestamp": 1767225590000, "values": {"C4": 0.28}, "errors": {}}
# /neuron/mqtt/gc/results {"node": "gc", "group": "results", "timestamp": 1767225600000, "values": {"C4": 0.31}, "errors": {}}

measurements:
  - topic: /neuron/mqtt/plc1/#  # Neuron's topics begin with a slash
    format: neuron
labs:
  # A polled chromatograph. Each change is a lab, sampled 8m before.
  - topic: /neuron/mqtt/gc/#
    format: neuron
    tags: {C4: butane}
    delay: 8m

sensors:
  butane:
    inputs: [TI101, plc1/col1/FI102]  # a tag, or node/group/tag
