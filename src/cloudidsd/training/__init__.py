"""Data sets, selectors, classifiers and evaluation. The only importer of scikit-learn."""
