"""Measures CPU, memory and start-up, beside other tools on the same loads. See docs/performance.md."""
