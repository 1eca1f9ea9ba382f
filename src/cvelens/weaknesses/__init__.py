"""What is the root cause? Engines score every CWE entry; `answers` turns scores into ranked answers."""
