"""The operator's screen and the documentation. They hold nothing of the line, so need no token."""

from importlib.resources import files

from fastapi import FastAPI, HTTPException, Response
from fastapi.responses import HTMLResponse
from jinja2 import Environment

# Stated here, since Windows' registry may call a script plain text, which a browser refuses to run.
ASSETS = {"scripts": "text/javascript", "styles": "text/css"}
POLICY = {"Content-Security-Policy": "default-src 'self'; img-src data: blob:; frame-ancestors 'none'"}


def add_pages(app: FastAPI) -> None:
    folder = files(__package__) / "page"
    operator = (folder / "operator.html").read_bytes()
    template = Environment(autoescape=True).from_string((folder / "docs.html").read_text("utf-8"))
    assets = {
        file.name: (file.read_bytes(), media_type)
        for kind, media_type in ASSETS.items()
        for file in (folder / kind).iterdir()
    }

    @app.get("/", include_in_schema=False)
    async def operator_page() -> Response:
        return HTMLResponse(operator, headers=POLICY)

    @app.get("/docs", include_in_schema=False)
    def documentation_page() -> Response:
        return HTMLResponse(template.render(api=app.openapi()), headers=POLICY)

    @app.get("/assets/{name}", include_in_schema=False)
    async def asset(name: str) -> Response:
        if name not in assets:
            raise HTTPException(404, "Not Found")
        content, media_type = assets[name]
        return Response(content, media_type=media_type)
