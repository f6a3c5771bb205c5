"""What the editor is told about a job."""
