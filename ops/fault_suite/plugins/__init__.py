"""Modules for `modules` in ponder.toml. Importing one changes Ponder for the whole process."""
