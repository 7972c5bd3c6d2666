"""Checks of the native gateway: JSON-RPC 2.0, the catalog, and the gateway's own rules."""
