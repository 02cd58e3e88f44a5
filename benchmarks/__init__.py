"""Measures Keyspan beside other bridges. Run it with scripts/bench."""
