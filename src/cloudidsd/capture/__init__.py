"""Batches of frames from an AF_PACKET ring or from a pcap or pcapng stream."""
