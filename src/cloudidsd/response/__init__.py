"""Trust in each source, and blocking those that have lost it. Only a live daemon ever blocks."""
