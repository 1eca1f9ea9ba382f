"""From text to the numbers that the models read, and back to phrases."""
