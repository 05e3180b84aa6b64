"""For detections that count exchanges in a table, and ask a bundle of their own about its rows."""
