"""Training the sentence encoder of the `careful` weakness engine."""
