"""The values that cross a boundary: HTTP, Postgres or a stage. They depend on nothing else."""
