"""`ponder eval`: modes and models against one plain call, on questions with known answers."""
