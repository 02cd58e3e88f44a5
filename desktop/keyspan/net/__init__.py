"""HTTP for every leg, with one set of proxy and trust settings."""
