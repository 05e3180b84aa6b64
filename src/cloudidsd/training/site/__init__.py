"""`cloudidsd learn`: adds what one site has shown, and what its operator has said, to a bundle."""
