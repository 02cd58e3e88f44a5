"""Escapes untrusted text for the places where Qt or the desktop would interpret it."""

import html

from keyspan.text import one_line, visible

_LOOKALIKES = str.maketrans({"<": "‹", ">": "›", "&": "&\N{ZERO WIDTH SPACE}"})


def escape_mnemonics(text: str, limit: int = 60) -> str:
    """Escape text for a menu item, button or tab, where an ampersand marks a mnemonic."""
    return one_line(text, limit).replace("&", "&&")


def escape_dbus_menu(text: str, limit: int) -> str:
    """Escape text for a menu that the desktop's panel draws, where an underscore marks a mnemonic.

    Qt converts the first ampersand to such a mark and leaves the others alone, so a spare one goes in front.
    In an item with a mnemonic, GTK's panels drop even a doubled underscore, so a lookalike replaces it.
    """
    line = one_line(text, limit)
    if "&" not in line:
        return line.replace("_", "__")
    return "&\N{ZERO WIDTH SPACE}" + line.replace("_", "\N{MODIFIER LETTER LOW MACRON}")


def escape_tooltip(text: str) -> str:
    """Escape text for a tooltip. Qt guesses whether one is rich text, so this always makes it so."""
    return f"<p style='white-space: pre-wrap'>{html.escape(visible(text[:1000]))}</p>" if text else ""


def escape_notification(text: str) -> str:
    """Replace markup characters with lookalikes. Some desktops parse markup, and the others would show entities."""
    return one_line(text).translate(_LOOKALIKES)
