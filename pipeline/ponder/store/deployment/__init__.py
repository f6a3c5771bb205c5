"""What is known of a deployment as a whole: its workers, its load and its pauses."""
