"""The gateway's HTTP side, which Hermes calls the dashboard: a login, and routes that read its state."""
