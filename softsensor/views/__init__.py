"""What people and Prometheus see of the sensors: metrics, the status page and the report."""
