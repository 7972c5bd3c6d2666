"""The gateway, tool host and model that stand behind a target."""
