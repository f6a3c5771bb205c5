"""A plan: as a model writes it, as code repairs it, and as it is carried out."""
