"""Fitting the default models from a data folder. Needs the `train` extra."""
