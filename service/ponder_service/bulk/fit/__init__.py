"""`ponder fit`: an eval of each model alone, from which the cheapest safe cascade is chosen."""
