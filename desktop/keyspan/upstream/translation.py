"""Gives a legacy assistant a session with a server that speaks only the modern protocol."""

import asyncio
import secrets
from contextlib import suppress
from functools import partial
from typing import Any

from msgspec import Raw

from keyspan import background
from keyspan.errors import MayHaveRun, NeedsUser, Problem
from keyspan.mcp import codec, initialize, messages, protocol
from keyspan.mcp.messages import Message
from keyspan.mcp.protocol import FEATURES, IDENTITY, MODERN_VERSION
from keyspan.mcp.tools import Tool
from keyspan.text import one_line
from keyspan.upstream import replies, retry, stateless, subscriptions
from keyspan.upstream.replies import HttpError, Rejected
from keyspan.upstream.session import Session, session_lost
from keyspan.upstream.sink import MessageSink, PendingRequests

_MAX_ROUNDS = 16
_ACKNOWLEDGEMENT_SECONDS = 5
_LEGACY_ONLY = ("notifications/roots/list_changed", "notifications/progress")


class TranslatedSession(Session):
    """Keeps the session's state itself, and puts it into each stateless request."""

    async def open(self, initialize_request: Message) -> None:
        self._meta: dict[str, object] = {
            protocol.VERSION_KEY: MODERN_VERSION,
            protocol.CLIENT_KEY: initialize_request.params.get("clientInfo", IDENTITY),
            protocol.CAPABILITIES_KEY: _without_tasks(initialize_request.params.get("capabilities")),
        }
        self._pending = PendingRequests()
        self._resources: set[str] = set()
        self._subscribing = asyncio.Lock()
        discovered = await self._discover()
        self._capabilities = codec.members(discovered.get("capabilities"))
        result = {
            "protocolVersion": initialize.legacy_version(initialize_request),
            "capabilities": _without_tasks(discovered.get("capabilities")),
            "serverInfo": codec.members(discovered.get("_meta")).get(protocol.SERVER_KEY, IDENTITY),
            **{name: discovered[name] for name in ["instructions"] if name in discovered},
        }
        self.initialize_answer = messages.result(initialize_request, result)
        self._subscribe()

    async def request(self, request: Message, tool: Tool | None = None) -> Message:
        match request.method:
            case "ping":
                pass
            case "logging/setLevel":
                self._meta[protocol.LOG_LEVEL_KEY] = codec.text(request.params.get("level"))
            case "resources/subscribe" | "resources/unsubscribe":
                change = self._resources.add if request.method == "resources/subscribe" else self._resources.discard
                change(codec.text(request.params.get("uri")))
                await background.join(background.start(self._resubscribe()))
            case "tools/call":
                return _legacy_tool_result(await self._complete(request, tool), tool)
            case _:
                return await self._complete(request, tool)
        return messages.result(request, {})

    async def notify(self, message: Message) -> None:
        if not self._pending.resolve(message) and message.method not in (None, *_LEGACY_ONLY):
            await stateless.notify(self._endpoint, self._with_meta(message))

    async def close(self) -> None:
        self._capabilities = {}  # A change of subscription that is under way must not start another.
        self._resources.clear()
        await super().close()

    async def _discover(self) -> dict[str, Raw]:
        answer = await retry.send(partial(self._exchange, messages.request("server/discover")))
        if not stateless.is_offered(discovered := replies.require_result(answer).result()):
            raise Rejected("The server speaks no protocol version that Keyspan knows.")
        return discovered

    async def _is_legacy_again(self) -> bool:
        """Whether the server now refuses every modern request, as after a rollback."""
        try:
            await self._discover()
        except Problem as problem:
            return isinstance(problem, HttpError) and problem.status == 400
        return False

    async def _complete(self, request: Message, tool: Tool | None) -> Message:
        """Send a request, and ask the assistant for whatever input the server then needs."""
        step = request.with_params(task=None) if "task" in request.params else request
        try:
            answer = await self._exchange(step, tool)
        except HttpError as error:
            if error.status == 400 and await self._is_legacy_again():
                raise session_lost() from None
            raise
        for _ in range(_MAX_ROUNDS - 1):
            if not answer.needs_input:
                break
            result = answer.result()
            given = {name: await self._ask(asked) for name, asked in codec.members(result.get("inputRequests")).items()}
            step = step.with_params(inputResponses=given or None, requestState=result.get("requestState"))
            step = step.replace(id=messages.own_id())
            try:  # The first round has run, so only this one may be sent again.
                answer = await retry.send(partial(self._exchange, step, tool), lambda: bool(tool and tool.read_only))
            except NeedsUser as problem:
                raise MayHaveRun(problem.what, "The request had begun to run.", problem.action) from None
        if answer.needs_input:
            raise Problem(f"The server still wanted more input after {_MAX_ROUNDS} rounds.", "Tell the server's owner.")
        return answer.answering(request)

    async def _ask(self, asked: Raw) -> Raw:
        fields = codec.members(asked)
        params: dict[str, Any] = codec.members(fields.get("params"))
        if codec.text(params.get("mode")) == "url":
            params.setdefault("elicitationId", secrets.token_hex(16))
        question = messages.request(codec.text(fields.get("method")), params)
        with self._pending.expect(question) as expected:
            try:
                await self._sink.deliver(question)
                answer = await expected
            except asyncio.CancelledError:
                background.start(self._sink.deliver(messages.cancellation(question)))
                raise
        if answer.error is not None:
            reason = one_line(codec.text(answer.error.get("message")))
            raise Problem(f"The server needs {one_line(question.method or '')}, which the assistant refused: {reason}")
        return codec.members(answer.line)["result"]

    async def _exchange(self, request: Message, tool: Tool | None = None) -> Message:
        try:
            return await stateless.exchange(self._endpoint, self._sink, self._with_meta(request), tool)
        except Rejected as rejected:
            data = codec.members(rejected.answer.error.get("data")) if rejected.answer and rejected.answer.error else {}
            if rejected.code == protocol.UNSUPPORTED_VERSION and stateless.is_offered(data, "supported"):
                raise retry.Retry(retry.Cause.VERSION, rejected, did_not_run=True) from None  # A rolling upgrade.
            raise

    def _with_meta(self, message: Message) -> Message:
        return message.with_params(_meta=message.meta | self._meta)

    async def _resubscribe(self) -> None:
        """Replace the subscription. The old one lasts until the server has the new one, so that nothing is missed."""
        async with self._subscribing:
            previous = self._listener
            with suppress(TimeoutError):
                await asyncio.wait_for(self._subscribe().wait(), _ACKNOWLEDGEMENT_SECONDS)
            if previous:
                previous.cancel()

    def _subscribe(self) -> asyncio.Event:
        """Start listening. The event is set once the server has the subscription, or never will."""
        settled = asyncio.Event()
        wanted: dict[str, object] = {
            f"{feature}ListChanged": True
            for feature in FEATURES
            if codec.decode(codec.members(self._capabilities.get(feature)).get("listChanged")) is True
        }
        wanted |= {"resourceSubscriptions": sorted(self._resources)} if self._resources else {}
        if wanted and self._sink.has_reader:
            self._listener = background.start(self._listen(wanted, settled))
            self._listener.add_done_callback(lambda _: settled.set())
        else:
            settled.set()
        return settled

    async def _listen(self, wanted: dict[str, object], settled: asyncio.Event) -> None:
        def acknowledged(_: Message) -> None:
            if settled.is_set():  # Anything may have changed while the stream was down.
                for feature in (feature for feature in FEATURES if f"{feature}ListChanged" in wanted):
                    background.start(self._sink.deliver(messages.notification(protocol.list_changed(feature))))
            settled.set()

        async def listen(request: Message, sink: MessageSink) -> Message:
            answer = await retry.send(partial(stateless.exchange, self._endpoint, sink, request))
            if answer.error is None:  # The server is shutting down, and a legacy assistant would never ask again.
                raise replies.cut_short()
            return answer

        request = self._with_meta(messages.request("subscriptions/listen", {"notifications": wanted}))
        await subscriptions.keep_open(listen, request, self._sink, acknowledged)


def legacy_output_schema(tool: Tool) -> dict[str, object]:
    """Wrap an output schema in an object, as its results are wrapped, and move its references with it."""
    schema = codec.encode(tool.field("outputSchema"))
    for end in (b"/", b'"'):
        schema = schema.replace(b'"$ref":"#' + end, b'"$ref":"#/properties/result' + end)
    return {"type": "object", "properties": {"result": Raw(schema)}, "required": ["result"]}


def _legacy_tool_result(answer: Message, tool: Tool | None) -> Message:
    content = answer.structured_content
    if not content or (memoryview(content)[0] == ord("{") and not (tool and tool.has_bare_output)):
        return answer
    return answer.replace(result=answer.result() | {"structuredContent": {"result": content}})


def _without_tasks(capabilities: Raw | None) -> dict[str, object]:
    """Drop the tasks capability, since the eras' tasks differ too much to translate."""
    kept: dict[str, Any] = codec.members(capabilities)
    kept.pop("tasks", None)
    if extensions := codec.members(kept.get("extensions")):
        extensions.pop("io.modelcontextprotocol/tasks", None)
        kept["extensions"] = extensions
    return kept
