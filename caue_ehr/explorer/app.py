"""The explorer's routes, and the guard in front of all of them. The routes serve its own page and may change."""

import secrets
from collections.abc import Awaitable, Callable
from functools import cache
from importlib.resources import files
from typing import Any, Literal

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.trustedhost import TrustedHostMiddleware
from fastapi.responses import HTMLResponse, JSONResponse, PlainTextResponse
from jinja2 import Template
from plotly.offline import get_plotlyjs
from pydantic import BaseModel, Field

from caue_ehr.errors import CaueError
from caue_ehr.explorer.patient_map import PatientMap
from caue_ehr.explorer.side_by_side import compare
from caue_ehr.search.index import Index
from caue_ehr.search.result_summary import results_document

MAX_REQUEST_BYTES = 1_000_000
MAX_RESULTS = 100
ASSETS = files(__package__) / "assets"
HEADERS = {
    # Plotly writes styles, and compiles its WebGL drawing code, as it runs.
    "Content-Security-Policy": "default-src 'none'; script-src 'self' 'unsafe-eval'; style-src 'self' 'unsafe-inline'; "
    "connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class Question(BaseModel):
    """Sent as a body, so that no id or note gets into the browser's history."""

    patient: str | None = None
    text: str | None = None


class Search(Question):
    k: int = Field(10, ge=1, le=MAX_RESULTS)
    same_subject: bool = False


class Pair(Question):
    match: str


class Placing(Question):
    matches: list[str] = Field(max_length=MAX_RESULTS)


def create_app(index: Index, token: str) -> FastAPI:
    app = FastAPI(openapi_url=None)
    patient_map = PatientMap(index)

    @app.middleware("http")
    async def guard(request: Request, proceed: Callable[[Request], Awaitable[Response]]) -> Response:
        response = _refusal(request, token) or await proceed(request)
        response.headers.update(HEADERS)
        return response

    # Another site could otherwise point its own name at 127.0.0.1, and read the answers as its own.
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])
    app.add_exception_handler(CaueError, lambda _, error: PlainTextResponse(str(error), 422))
    app.add_exception_handler(RequestValidationError, lambda *_: PlainTextResponse("The request is malformed.", 422))

    @app.get("/")
    def page() -> HTMLResponse:
        template = Template(_asset("explorer.html"), autoescape=True)
        return HTMLResponse(template.render(index=index, token=token, max_bytes=MAX_REQUEST_BYTES))

    @app.get("/assets/{name}")
    def asset(name: Literal["explorer.css", "explorer.js", "map.js", "plotly.js"]) -> Response:
        return Response(_asset(name), media_type="text/css" if name.endswith(".css") else "text/javascript")

    @app.post("/api/map")
    def whole_map() -> JSONResponse:
        return JSONResponse(patient_map.document())

    @app.post("/api/place")
    def place(asked: Placing) -> list[list[float]]:
        return patient_map.points(index.query(asked.patient, asked.text, with_notes=False).direction, asked.matches)

    @app.post("/api/similar")
    def similar(asked: Search) -> dict[str, Any]:
        return results_document(index.similar(**asked.model_dump()))

    @app.post("/api/compare")
    def side_by_side(asked: Pair) -> JSONResponse:
        return JSONResponse(compare(index, asked.patient, asked.text, asked.match))

    return app


def _refusal(request: Request, token: str) -> Response | None:
    """The answer to a request that is not allowed, or None.

    The token is asked for in every address. A cookie would also be sent to every other port of this machine.
    """
    if not secrets.compare_digest(request.query_params.get("token", "").encode(), token.encode()):
        return PlainTextResponse("Open the address that `caue explore` printed, with its token.", 403)
    if "transfer-encoding" in request.headers:
        return PlainTextResponse("A request must state its length.", 411)
    if int(request.headers.get("content-length", 0)) > MAX_REQUEST_BYTES:
        return PlainTextResponse(f"The request is over the limit of {MAX_REQUEST_BYTES:,} bytes.", 413)
    return None


@cache
def _asset(name: str) -> str:
    return str(get_plotlyjs()) if name == "plotly.js" else (ASSETS / name).read_text(encoding="utf-8")
