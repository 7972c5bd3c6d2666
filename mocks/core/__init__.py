"""What the mocks share: settings, registry, routing, validation, clock and outbound calls."""
