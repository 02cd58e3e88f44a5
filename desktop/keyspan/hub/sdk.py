"""Keeps the parts of the MCP SDK that the hub never uses out of its memory."""

import importlib.util
import sys

_EAGER_PACKAGES = ("mcp", "mcp.client")


def defer_package_imports() -> None:
    """Importing the OAuth steps would run these packages' `__init__`, which loads a whole client and server.

    That is half of the memory and time of the import. Each now runs only if something asks for one of its names.
    """
    for name in _EAGER_PACKAGES:
        _defer(name)


def _defer(name: str) -> None:
    spec = importlib.util.find_spec(name)
    assert spec
    module = sys.modules[name] = importlib.util.module_from_spec(spec)

    def load(attribute: str) -> object:
        if attribute.startswith("__"):
            raise AttributeError(attribute)
        assert spec.loader
        del module.__dict__["__getattr__"]
        spec.loader.exec_module(module)
        return getattr(module, attribute)

    module.__dict__["__getattr__"] = load
