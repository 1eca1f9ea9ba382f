"""What will an attacker do with it? Engines gather evidence, keep a bounded pool, and rerank it."""
