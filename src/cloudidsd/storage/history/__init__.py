"""The history of connections: who talked to our hosts, when, and how much.

records -> entries -> journal -> packing (a process of its own) -> Parquet tables -> peers, exposure
"""
