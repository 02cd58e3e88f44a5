"""What users configure: config.toml and the provider catalog."""
