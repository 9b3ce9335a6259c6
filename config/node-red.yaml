# Bare numbers, as Node-RED's MQTT node sends them. The topic names the tag, and arrival is its time.
#
# plant/col1/TI101 81.4
# plant/col1/FI102 12
# plant/col1/AI201 0.28
# plant/col1/AI201 0.31

measurements:
  - topic: plant/col1/#
    format: number
labs:
  # An online analyser. It repeats its last result, so each change is a lab, sampled 12m before.
  - topic: plant/col1/AI201
    format: number
    tags: {AI201: butane}
    delay: 12m

sensors:
  butane:
    inputs: [TI101, FI102]
