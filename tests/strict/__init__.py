"""Mock providers that refuse whatever the real ones are known to refuse."""
