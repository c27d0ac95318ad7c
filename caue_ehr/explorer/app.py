"""The explorer's routes, and the guard in front of all of them. The routes serve its own page and may change."""

import secrets
from collections.abc import Awaitable, Callable
from functools import cache
from importlib.resources import files

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.trustedhost import TrustedHostMiddleware
from fastapi.responses import HTMLResponse, PlainTextResponse
from jinja2 import Template
from plotly.offline import get_plotlyjs

from caue_ehr.errors import CaueError
from caue_ehr.explorer.cohort_routes import add_cohort_routes
from caue_ehr.explorer.patient_map import PatientMap
from caue_ehr.explorer.requests import MAX_RESULTS
from caue_ehr.explorer.search_routes import add_search_routes
from caue_ehr.explorer.workbench import Workbench
from caue_ehr.search.index import Index

MAX_REQUEST_BYTES = 1_000_000
ASSETS = files(__package__) / "assets"
SCRIPTS = ("page.js", "reader.js", "ask.js", "review.js", "map.js", "atlas.js", "similar.js")
HEADERS = {
    # Plotly writes styles, and compiles its WebGL drawing code, as it runs.
    "Content-Security-Policy": "default-src 'none'; script-src 'self' 'unsafe-eval'; style-src 'self' 'unsafe-inline'; "
    "connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def create_app(index: Index, token: str, patient_map: PatientMap, bench: Workbench | None) -> FastAPI:
    """Without a workbench there is only the search."""
    app = FastAPI(openapi_url=None)

    @app.middleware("http")
    async def guard(request: Request, proceed: Callable[[Request], Awaitable[Response]]) -> Response:
        response = _refusal(request, token) or await proceed(request)
        response.headers.update(HEADERS)
        return response

    # Another site could otherwise point its own name at 127.0.0.1, and read the answers as its own.
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])
    app.add_exception_handler(CaueError, lambda _, error: PlainTextResponse(str(error), 422))
    app.add_exception_handler(OSError, lambda _, error: PlainTextResponse(f"Nothing was saved: {error}", 507))
    app.add_exception_handler(RequestValidationError, lambda *_: PlainTextResponse("The request is malformed.", 422))

    @app.get("/")
    def page() -> HTMLResponse:
        template = Template(_asset("explorer.html"), autoescape=True)
        known = {name for name in ("age", "sex", "last_note_time") if index.people.table[name].drop_null()}
        limits = {"max_bytes": MAX_REQUEST_BYTES, "max_results": MAX_RESULTS}
        return HTMLResponse(template.render(index=index, token=token, scripts=SCRIPTS, known=known, **limits))

    @app.get("/assets/{name}")
    def asset(name: str) -> Response:
        if name not in ("explorer.css", "plotly.js", *SCRIPTS):
            return PlainTextResponse("No such file.", 404)
        return Response(_asset(name), media_type="text/css" if name.endswith(".css") else "text/javascript")

    add_search_routes(app.router, index, patient_map)
    if bench:
        add_cohort_routes(app.router, bench)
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
