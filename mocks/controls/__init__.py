"""What a client's tests need around the mock: controls, faults, a journal, a judge and adapters."""
