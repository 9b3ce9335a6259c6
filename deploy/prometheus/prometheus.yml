# A whole Prometheus config. If you have one already, add these two entries to it.
rule_files:
  - softsensor.rules.yml

scrape_configs:
  - job_name: softsensor  # the alert for a dead daemon goes by this name
    scrape_interval: 15s
    static_configs:
      - targets: ["127.0.0.1:9464"]  # each daemon's http.listen
