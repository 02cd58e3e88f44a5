"""A front end for tests: the real control client, which records events and opens links in the scripted browser."""

from keyspan.ipc.client import Client
from keyspan.ipc.requests import Answer, Status, Watch
from keyspan.ipc.views import OpenLink, Snapshot
from tests.support.assistant import text_from
from tests.support.waiting import PATIENCE, wait_until


class Control(Client):
    def __init__(self, browser, role=None):
        self.events = []
        self._replies = []
        self._browser = browser
        super().__init__(self._record)
        if role:
            self.events.insert(0, self.ask(Watch(role)))

    @property
    def transcript(self):
        """All that the hub has said."""
        done = [reply for reply in self._replies if reply.done() and not reply.cancelled()]
        return repr([*self.events, *(reply.exception() or reply.result() for reply in done)])

    def submit(self, request):
        self._replies.append(reply := super().submit(request))
        return reply

    def ask(self, request):
        return self.submit(request).result(2 * PATIENCE)

    def connection(self, name):
        [found] = [view for view in self.ask(Status()).connections if view.name == name]
        return found

    def received(self, kind):
        return [event for event in list(self.events) if isinstance(event, kind)]

    def approval(self):
        """Wait for a prompt, and return the first. It takes a role that answers approvals."""
        return wait_until(lambda: self.received(Snapshot)[-1].approvals, "an approval prompt")[0]

    def pending(self):
        """The approval prompts that are open now."""
        return self.ask(Status()).approvals

    def prompts(self, count=1):
        """Wait until exactly `count` prompts are open, and return them."""
        return wait_until(lambda: len(pending := self.pending()) == count and pending, f"{count} prompts")

    def answer(self, choice):
        """Answer the only prompt, and return it."""
        [prompt] = self.prompts()
        self.ask(Answer(prompt.id, choice))
        return prompt

    def decide(self, started, choice):
        """Answer the prompt for a call that has been started, and return the call's text."""
        self.answer(choice)
        return text_from(started)

    def oversee(self, assistant, calls, choice):
        """Make the calls in turn, which must succeed, and answer every prompt. Return the results and the prompts."""
        results, prompts = [], []
        for call in calls:
            started = assistant.start_call(*call)
            wait_until(lambda started=started: started.done() or self.pending(), "a result or a prompt")
            if not started.done():
                prompts.append(self.answer(choice))
            results.append(started.result(PATIENCE)["result"])
            assert not results[-1].get("isError"), results[-1]
        return results, prompts

    def _record(self, event):
        self.events.append(event)
        if isinstance(event, OpenLink):
            self._browser.open(event.url)
