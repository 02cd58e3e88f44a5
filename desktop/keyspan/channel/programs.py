"""A 0.1.0 bridge that is still running after an upgrade in place imports this module to start the new hub."""

from keyspan.system.programs import start_hub

__all__ = ["start_hub"]
