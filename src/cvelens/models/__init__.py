"""What all models share: arrays, calibration, shortlists, model folders and outside models."""
