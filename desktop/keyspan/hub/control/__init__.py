"""The control API, through which the tray app and the CLI use the hub."""
