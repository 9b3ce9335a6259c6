# yaml-language-server: $schema=softsensor.schema.json
#
# Only `sensors` is required. Check a config with `softsensor check FILE`.

sensors:
  # The name is the `sensor` of its labs, and a level of its topics: softsensor/butane/prediction.
  butane:
    inputs: [TI101, TI102, PI101, FI101, FI102]

  # Everything else about a sensor is optional.
  vapour_pressure:
    unit: kPa
    publish_every: 10s          # at most one prediction in this time
    limits: {min: 0}            # of the estimate
    running: FI102 > 5          # otherwise nothing is learnt, and the output is marked
    inputs:
      TI103: {min: 0, max: 250} # a reading outside is bad
      PI101:
      AI105: {delay: 15m}
      reflux_ratio: {formula: FI101 / FI102}

mqtt:
  url: mqtt://127.0.0.1:1883    # or mqtts://, ws://, wss://
  # username: softsensor
  # password: {file: mqtt-password.txt}

measurements:
  - topic: plant/measurements/#
    format: json                # the other files in this folder show each gateway's format

labs:
  - topic: plant/labs/#

http:
  listen: 127.0.0.1:9464        # the status page, /metrics and /healthz

# state_dir: state              # labs and models; relative paths start at this file
timezone: Europe/Berlin         # of times that are written without a zone
lab_delay: 2h                   # from sample to result, for lab files that do not say

# Only for `replay`, and only where a file leaves something open. An error names the key to set.
files:
  measurements:
    date_order: dmy             # 03/04/2026 is the 3rd of April
    # between_points: line      # for a historian's compressed points
  labs:
    names: {vapour_pressure: RVP}
