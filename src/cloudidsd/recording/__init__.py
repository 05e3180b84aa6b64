"""The thread that stores findings, and then hands them to the sinks."""
