# Sparkplug B, for the node `edge` of the group `site`, and all its devices.
# Sparkplug data is sent at QoS 0 and is lost while the daemon is down, so labs come as JSON.
#
# plant/labs/butane {"sensor": "butane", "sampled_at": "2026-01-01T00:00:00Z", "value": 0.31}

measurements:
  - topic: spBv1.0/site/+/edge/#
    format: sparkplug
    # Lets the daemon write `Node Control/Rebirth` to the node. Without that, a node that sends
    # aliases cannot be read after the daemon starts or reconnects, until its next birth.
    rebirth: true
labs:
  - topic: plant/labs/#

sensors:
  butane:
    inputs: [TI101, col1/FI102]  # a metric, or the end of group/node/device/metric
