"""Jobs, their stages and waits, and the workers that hold them."""
