"""What runs in Hermes's interpreter, beside the plugin. It imports nothing else of hermes-testkit."""
