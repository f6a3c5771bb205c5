"""The tools of an editor's session: which are offered, where they run and who approves."""
