"""What a run may send and show: effects, policies, the ledger and privacy."""
