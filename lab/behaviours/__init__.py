"""Trains the detections' own bundles. Each module or package here has a `RECIPE`, and names a bundle."""
