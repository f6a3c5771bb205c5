"""What a sample of answers shows: for a vote, a panel or a report."""
