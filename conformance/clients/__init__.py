"""The guarded HTTP and JSON-RPC clients, through which all traffic to a target leaves."""
