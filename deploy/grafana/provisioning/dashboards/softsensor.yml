apiVersion: 1
providers:
  - name: softsensor
    folder: Soft sensors
    type: file
    options:
      path: /var/lib/grafana/dashboards/softsensor
