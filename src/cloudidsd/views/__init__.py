"""Incidents as people and other tools read them: text, EVE, tables and the report."""
