"""OAuth with an authorization server. Slow to import: load these modules with `preload`."""
