"""What a client's tests need around the mock: controls, stubs, faults, a journal and client rules."""
