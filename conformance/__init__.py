"""Target clients, checks, the runners and the command line."""
