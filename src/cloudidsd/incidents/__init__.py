"""What all detections share: opening, growing and closing incidents, their limits, priority and evidence."""
