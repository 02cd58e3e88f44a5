"""Preview cards for results that the catalog marks as links. Such a URL is a credential, so it stays in memory."""

import itertools
import time
from collections import deque
from collections.abc import Callable
from datetime import UTC, datetime

from keyspan.config.catalog import LinkSource
from keyspan.ipc.views import Link
from keyspan.mcp import results
from keyspan.mcp.messages import Message
from keyspan.urls import is_secure

_KEPT = 20
_NAME_LIMIT = 200
_LATEST_SECONDS = 1e11


class Links:
    def __init__(self, on_change: Callable[[], None]) -> None:
        self.cards: deque[Link] = deque(maxlen=_KEPT)
        self._ids = itertools.count(1)
        self._on_change = on_change

    def collect(self, connection: str, source: LinkSource, answer: Message) -> None:
        data = results.data(answer)
        if is_secure(url := results.text_at(data, source.url)):
            card = Link(
                id=next(self._ids),
                connection=connection,
                name=results.text_at(data, source.name)[:_NAME_LIMIT] or "Link",
                url=url,
                time=time.time(),
                expires_at=_moment(results.text_at(data, source.expires)),
            )
            self.cards.appendleft(card)
            self._on_change()

    def forget(self, connection: str) -> None:
        self.cards = deque((card for card in self.cards if card.connection != connection), _KEPT)


def _moment(written: str) -> float | None:
    """Servers write ISO 8601, Unix seconds or Unix milliseconds."""
    try:
        moment = float(written) if written.isdigit() else _seconds(datetime.fromisoformat(written))
    except (ValueError, OverflowError, OSError):
        return None
    moment = moment / 1000 if moment > _LATEST_SECONDS else moment
    return moment if 0 < moment < _LATEST_SECONDS else None


def _seconds(moment: datetime) -> float:
    """A server knows nothing of this machine's time zone, so no zone means UTC."""
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
