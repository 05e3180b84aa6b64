"""The user's threat lists: addresses, networks and domains, in the formats that they are published in."""
