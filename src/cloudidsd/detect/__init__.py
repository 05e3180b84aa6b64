"""One folder or file for each detection. `registry` finds them, and nothing else needs to name them.

A detection has `KINDS`, a dict of `incidents.kind.Kind` by name, and `detectors()`, which returns instances
of `incidents.detector.Detector`. Commands that only show incidents import it too, so they start sooner if it
imports NumPy only inside `detectors()`. One with a bundle of its own also has `features()`, the columns that
this reads.
"""
