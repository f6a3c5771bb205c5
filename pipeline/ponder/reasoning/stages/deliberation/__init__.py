"""The stages of `deliberate` and `quick`."""
