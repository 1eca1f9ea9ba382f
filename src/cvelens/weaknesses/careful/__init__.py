"""The default weakness engine: the word model, and a sentence encoder wherever that can change the answer."""
