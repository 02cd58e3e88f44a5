"""Makes a local port behave as one that is far away."""

import asyncio
import time
from contextlib import suppress

ROUND_TRIP = 0.050


async def at_a_distance(port: int) -> asyncio.Server:
    async def relay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        await asyncio.sleep(ROUND_TRIP)  # TCP's own handshake.
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(_carry(reader, far_writer), _carry(far_reader, writer))

    return await asyncio.start_server(relay, "127.0.0.1", 0)


async def _carry(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    under_way: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue()

    async def deliver() -> None:
        while True:
            due, data = await under_way.get()
            await asyncio.sleep(due - time.monotonic())
            if not data or writer.is_closing():
                return writer.close()
            writer.write(data)

    delivering = asyncio.create_task(deliver())
    with suppress(OSError):
        while data := await reader.read(1 << 16):
            under_way.put_nowait((time.monotonic() + ROUND_TRIP / 2, data))
    under_way.put_nowait((0, b""))
    await delivering
