"""How bridges and front ends reach the hub: frames, transports and the control API."""
