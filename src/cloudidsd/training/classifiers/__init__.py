"""Classifiers that fit with scikit-learn's interface and export themselves as parts of a bundle."""
