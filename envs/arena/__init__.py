"""Animal-AI's arena in pure JAX, and its arena files."""
