"""What cascades need of the store: their routes, their savings, and a watch on each promise."""
