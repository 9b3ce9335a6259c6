# softsensor's own format. These two feeds are the defaults, and may be left out.
#
# plant/measurements/col1 {"time": "2026-01-01T00:00:00Z", "values": {"TI101": 81.4, "FI102": 12}}
# plant/labs/butane {"sensor": "butane", "sampled_at": "2026-01-01T00:00:00Z", "value": 0.31}

measurements:
  - topic: plant/measurements/#
labs:
  - topic: plant/labs/#

sensors:
  butane:
    inputs: [TI101, FI102]
