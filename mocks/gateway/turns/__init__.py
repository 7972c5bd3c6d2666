"""The agent that plays a script as a turn."""
