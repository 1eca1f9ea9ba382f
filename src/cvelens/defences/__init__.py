"""From mappings to decisions: paths to mitigations, a fleet's exposure, detection gaps and gates."""
