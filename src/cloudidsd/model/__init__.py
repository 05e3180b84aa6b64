"""The bundle format, its scorers and explanations."""
