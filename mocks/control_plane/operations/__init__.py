"""The stateful handlers of the HTTP operations, one module to a family."""
