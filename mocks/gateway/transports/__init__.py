"""What carries a connection's frames: a WebSocket, stdio, or calls in this process."""
