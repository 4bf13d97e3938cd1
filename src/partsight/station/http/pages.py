"""The operator's screen and the documentation. They hold nothing of the line, so need no token."""

import hashlib
from importlib.resources import files

from fastapi import FastAPI, HTTPException, Response
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader

from partsight.station.http.answers import NO_STORE

# Stated here, since Windows' registry may call a script plain text, which a browser refuses to run.
ASSETS = {"scripts": "text/javascript", "styles": "text/css"}
PAGE = NO_STORE | {
    "Content-Security-Policy": "default-src 'self'; img-src data: blob:; frame-ancestors 'none'"
}
FOR_EVER = {"Cache-Control": "max-age=31536000, immutable"}


def add_pages(app: FastAPI) -> None:
    templates = Environment(loader=PackageLoader(__package__, "page"), autoescape=True)
    assets = {
        file.name: (file.read_bytes(), media_type)
        for kind, media_type in ASSETS.items()
        for file in (files(__package__) / "page" / kind).iterdir()
    }
    # Their address changes with their content, so a browser may keep them and still sees an upgrade.
    place = f"assets/{hashlib.sha256(repr(sorted(assets.items())).encode()).hexdigest()[:12]}"
    scripts = [name for name in assets if name.endswith(".js")]
    operator = templates.get_template("operator.html").render(assets=place, scripts=scripts)

    @app.get("/", include_in_schema=False)
    async def operator_page() -> Response:
        return HTMLResponse(operator, headers=PAGE)

    @app.get("/docs", include_in_schema=False)
    def documentation_page() -> Response:
        page = templates.get_template("docs.html").render(assets=place, api=app.openapi())
        return HTMLResponse(page, headers=PAGE)

    @app.get(f"/{place}/{{name}}", include_in_schema=False)
    async def asset(name: str) -> Response:
        if name not in assets:
            raise HTTPException(404, "Not Found")
        content, media_type = assets[name]
        return Response(content, 200, FOR_EVER, media_type)
