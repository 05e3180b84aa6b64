"""One declaration of every feature, and the windows that compute them."""
