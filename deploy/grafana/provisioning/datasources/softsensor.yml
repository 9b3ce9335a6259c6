# Leave this file out if Grafana already has your Prometheus: the dashboards let you pick it.
apiVersion: 1
datasources:
  - name: Prometheus (softsensor)
    uid: softsensor-prometheus
    type: prometheus
    access: proxy
    url: http://127.0.0.1:9090
    jsonData:
      timeInterval: 15s  # the scrape interval
