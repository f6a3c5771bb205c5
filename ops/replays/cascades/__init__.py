"""Several models' recorded replies to the same questions, for `cascade` and `ponder fit`."""
