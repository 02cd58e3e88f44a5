"""The last step of connecting: put the connection into the assistants on this computer."""

from keyspan.assistants import Setup, find, plan_install, read_setups, snippet
from keyspan.text import one_line
from keyspan.tray.assistants.edit import EditStep
from keyspan.tray.assistants.watch import has_connection
from keyspan.tray.background import in_background
from keyspan.tray.kit.checklist import Option
from keyspan.tray.kit.controls import copy_button
from keyspan.tray.kit.layout import STRETCH, panel, row

_INTRO = "Choose the assistants that may use it. Keyspan adds one entry to the settings of each, and keeps a backup."
_DEMO_INTRO = "An assistant can use the demo only until you quit. Afterwards, keyspan doctor --fix takes its entry out."


class OfferStep(EditStep):
    def __init__(self, name: str, *, demo: bool) -> None:
        super().__init__(
            f"Use “{one_line(name, 40)}” in your assistants",
            _DEMO_INTRO if demo else _INTRO,
            "Add to my assistants",
            lambda hub, ids: [plan_install(hub, find(assistant), [name]) for assistant in ids],
        )
        self._name, self._demo = name, demo
        in_background(
            self, lambda: (read_setups(), snippet(name)), lambda found: self._adopt(*found), self.banner.complain
        )

    def _adopt(self, setups: list[Setup], config: str) -> None:
        self.notes.addWidget(panel(row(copy_button("Copy config for another assistant", lambda: config), STRETCH)))
        if options := [self._option(setup) for setup in setups if setup.detected]:
            self.offer(options)
        else:
            self.finish("Keyspan found no assistant that it knows. Copy the config into your assistant's settings.")

    def _option(self, setup: Setup) -> Option:
        assistant = setup.assistant
        if setup.problem:
            return Option(assistant.id, assistant.title, setup.problem, enabled=False)
        if has_connection(setup, self._name):
            return Option(assistant.id, assistant.title, "It has this connection already.", enabled=False)
        return Option(assistant.id, assistant.title, checked=not self._demo)
