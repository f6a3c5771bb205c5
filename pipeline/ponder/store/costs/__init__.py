"""The ledger of calls, and the limits that are read from it."""
