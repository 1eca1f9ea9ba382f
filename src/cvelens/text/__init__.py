"""From text to the numbers that the models read, back to quotes, and into a form fit to show."""
