"""Where alerts go, and their delivery."""
