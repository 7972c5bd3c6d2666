"""One module for each command. `cli` loads them on demand."""
