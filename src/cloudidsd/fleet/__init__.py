"""Many sensors, one central log.

    sensor:     SightingTable -> Reporter -> the sink's durable queue -> NatsSink -+
                incidents ----------^                                        | NATS JetStream
    collector:  central log <- Ledger <- Collector <-------------------------+
                     +-> Correlator -> fleet incidents -> the collector's own sinks

Every step may repeat what it did, and every write can be repeated without effect.
"""
