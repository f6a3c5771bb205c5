"""Users' JSON Schemas, and the values that must fit them."""
