"""What has been promised: the public surface, and a database as each schema revision left it."""
