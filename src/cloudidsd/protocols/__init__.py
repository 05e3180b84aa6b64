"""What protocols say: a bounded number of a connection's bytes, read into a few typed fields."""
