"""EVE records, sinks and Prometheus metrics."""
