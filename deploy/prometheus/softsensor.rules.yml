groups:
  - name: softsensor
    rules:
      - alert: SoftsensorDown
        expr: up{job="softsensor"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The daemon at {{ $labels.instance }} does not answer."
          action: Stop acting on its estimates. Read its journal, and start it.

      - alert: SoftsensorBrokerLost
        expr: min without (connection) (softsensor_mqtt_connected * softsensor_mqtt_subscribed) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The daemon at {{ $labels.instance }} has lost its broker."
          action: Check the broker, the network and the credentials. The journal says which failed.

      - alert: SoftsensorBadQuality
        expr: softsensor_quality == 2 unless softsensor_running == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.sensor }} has no usable estimate."
          action: Go by the labs. The status page names the cause and its tag.

      - alert: SoftsensorOffSpec
        expr: softsensor_off_spec_ratio > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.sensor }} is probably off spec."
          action: Take a sample. The status page says what has moved it, and where it is heading.

      - alert: SoftsensorHeadingOffSpec
        expr: softsensor_heading_off_spec_ratio > 0.5 and softsensor_off_spec_ratio <= 0.5
        for: 10m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.sensor }} will probably go off spec if the inputs stay as they are."
          action: The status page says by when, and which inputs drive it.

      - alert: SoftsensorLabsOverdue
        expr: softsensor_labs_overdue == 1 unless softsensor_running == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Labs for {{ $labels.sensor }} are long overdue."
          action: Take a sample. If results are being sent, run `softsensor check --connect`.

      - alert: SoftsensorLabsRefused
        expr: softsensor_labs_refused >= 3
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Labs for {{ $labels.sensor }} keep being held or set aside."
          action: Run `softsensor lab list` for the reasons. Mend the results, or confirm them.

      - alert: SoftsensorLabFileUnreadable
        expr: softsensor_lab_files_unreadable > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The daemon at {{ $labels.instance }} cannot read a lab file, or its folder."
          action: Run `softsensor status` for the file and the cause. Mend the file, or move it away.

      - alert: SoftsensorWorseThanLastLab
        expr: softsensor_worse_than_last_lab == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.sensor }} does worse than using the last lab."
          action: Go by the labs. Look for a wrong lab or a faulty input, then retrain or roll back.

      - alert: SoftsensorDrift
        expr: increase(softsensor_drifts_total[1h]) > 0
        labels: {severity: info}
        annotations:
          summary: "The plant behind {{ $labels.sensor }} has changed."
          action: Take an extra sample. If a transmitter was recalibrated, run `softsensor declare`.

      - alert: SoftsensorRetrainFailing
        expr: increase(softsensor_retrain_failures_total[6h]) > increase(softsensor_retrains_total[6h])
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Retrains of {{ $labels.sensor }} are failing."
          action: The old model still runs. Check the journal and free memory, then run `softsensor retrain`.

      - alert: SoftsensorDroppingMessages
        expr: rate(softsensor_messages_dropped_total[5m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The daemon at {{ $labels.instance }} cannot keep up with the measurements."
          action: Narrow its topics, or split its sensors over more daemons.

      - alert: SoftsensorReloadRefused
        expr: softsensor_config_reload_failed == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The daemon at {{ $labels.instance }} refused its edited config."
          action: Run `softsensor check`, mend the file and reload. The next restart would fail on it.
