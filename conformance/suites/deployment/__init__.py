"""Live verification: drive a deployment through its API, and observe what it really does."""
