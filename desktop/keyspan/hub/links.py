"""Preview cards for results that the catalog marks as links. Such a URL is a credential, so it stays in memory."""

import itertools
import time
from datetime import UTC, datetime

from keyspan.config.catalog import LinkSource
from keyspan.ipc.views import Link
from keyspan.mcp import results
from keyspan.mcp.messages import Message
from keyspan.urls import is_secure

MOST_CARDS = 20
_NAME_LIMIT = 200
_LATEST_SECONDS = 1e11
_ids = itertools.count(1)


def link_card(connection: str, source: LinkSource, answer: Message) -> Link | None:
    """Return the card for a tool's result, if that holds a secure URL."""
    data = results.data(answer)
    if answer.tool_failed or not is_secure(url := results.text_at(data, source.url)):
        return None
    name = results.text_at(data, source.name)[:_NAME_LIMIT] or "Link"
    expires_at = _moment(results.text_at(data, source.expires))
    return Link(id=next(_ids), connection=connection, name=name, url=url, time=time.time(), expires_at=expires_at)


def _moment(written: str) -> float | None:
    """Parse ISO 8601, Unix seconds or Unix milliseconds."""
    try:
        moment = float(written) if written.isdigit() else _seconds(datetime.fromisoformat(written))
    except (ValueError, OverflowError, OSError):
        return None
    moment = moment / 1000 if moment > _LATEST_SECONDS else moment
    return moment if 0 < moment < _LATEST_SECONDS else None


def _seconds(moment: datetime) -> float:
    """Return Unix seconds. No time zone means UTC, since a server knows nothing of the local one."""
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
