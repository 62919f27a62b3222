"""The HTTP API, the dashboard and metrics."""
