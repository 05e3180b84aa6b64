"""What rolls cloudidsd out: the Debian package, and examples for Kubernetes and cloud-init."""
