"""The checks that a file or a flag sets for an answer, and the grades that they give."""
