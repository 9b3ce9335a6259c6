# JSON of your own: `layout` says which keys hold what.
#
# site/col1 {"at": "01.01.2026 01:00:00", "points": [{"id": "TI101", "pv": 81.4, "state": 0}, {"id": "FI102", "pv": 12, "state": 0}]}
# lims/results {"analysis": "C4", "sample": {"drawn": "2026-01-01 01:00"}, "result": "0,31"}

timezone: Europe/Berlin  # for times that have no zone

measurements:
  - topic: site/#
    layout:
      records: points
      tag: id
      value: pv
      time: at
      time_format: "%d.%m.%Y %H:%M:%S"
      quality: state
      good: [0]
labs:
  - topic: lims/results
    layout:
      tag: analysis
      value: result
      time: sample.drawn
    decimal_comma: true
    tags: {C4: butane}

sensors:
  butane:
    inputs: [TI101, FI102]
