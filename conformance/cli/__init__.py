"""The command line: one module for each command, the terminal summary, and the pytest items."""
