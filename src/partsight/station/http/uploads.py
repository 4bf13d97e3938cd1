"""Taking one photograph from a request, within limits."""

import asyncio
from collections.abc import AsyncGenerator

from fastapi import HTTPException, Request
from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect

from partsight.station.http.parameters import MOST_NAME

SECONDS = 30  # for an upload, which holds a place in the queue meanwhile


async def receive(request: Request, most_bytes: int) -> tuple[bytes, str | None]:
    """The body, or the one file of a form and its name. That name is a label, and is never opened."""
    too_large = HTTPException(
        413, f"The upload is over the limit of {most_bytes:,} bytes. See --max-upload-mb."
    )
    if int(request.headers.get("content-length", 0)) > most_bytes:
        raise too_large

    async def limited() -> AsyncGenerator[bytes, None]:
        size = 0
        async for chunk in request.stream():
            if (size := size + len(chunk)) > most_bytes:
                raise too_large
            yield chunk

    try:
        async with asyncio.timeout(SECONDS):
            if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
                return b"".join([chunk async for chunk in limited()]), None
            form = await MultiPartParser(request.headers, limited(), max_files=1, max_fields=10).parse()
    except (TimeoutError, ClientDisconnect) as error:
        raise HTTPException(408, f"The upload did not arrive whole within {SECONDS} s.") from error
    except (MultiPartException, ValueError) as error:
        raise HTTPException(400, f"The form cannot be read ({error}). Send one file.") from error
    try:
        file = next((part for _, part in form.multi_items() if isinstance(part, UploadFile)), None)
        if file is None:
            raise HTTPException(
                400, "The form holds no whole file. Send the photograph itself, not its path or address."
            )
        # To pass over a field such as job=2 would be to judge the piece as another product.
        if fields := [name for name, part in form.multi_items() if part is not file]:
            raise HTTPException(
                422, f"The form's field {fields[0]!r} is not taken. Parameters go in the address, as ?job=2."
            )
        return await file.read(), (file.filename or "")[:MOST_NAME]
    finally:
        await form.close()
