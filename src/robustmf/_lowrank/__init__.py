"""The real-valued models: what they share, then a folder for each."""
