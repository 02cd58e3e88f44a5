"""`keyspan-bridge --all`: every connection, behind two tools."""

from keyspan.hub.integrations.service import Integrations

__all__ = ["Integrations"]
