apiVersion: 1
providers:
  - name: Ponder
    type: file
    options:
      path: /etc/grafana/dashboards
