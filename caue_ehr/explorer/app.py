"""The explorer's routes, and the guard in front of all of them. The routes serve its own page and may change."""

import secrets
from collections.abc import Awaitable, Callable
from functools import cache
from importlib.resources import files

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.trustedhost import TrustedHostMiddleware
from fastapi.responses import HTMLResponse, PlainTextResponse
from jinja2 import Environment, PackageLoader, StrictUndefined
from plotly.offline import get_plotlyjs

from caue_ehr.errors import CaueError
from caue_ehr.explorer.cohort_routes import add_cohort_routes
from caue_ehr.explorer.patient_map import PatientMap
from caue_ehr.explorer.patient_routes import add_patient_routes
from caue_ehr.explorer.protocol_routes import add_protocol_routes
from caue_ehr.explorer.requests import MAX_RESULTS
from caue_ehr.explorer.search_routes import add_search_routes
from caue_ehr.explorer.selection_routes import add_selection_routes
from caue_ehr.explorer.table_routes import add_table_routes
from caue_ehr.explorer.workbench import Workbench
from caue_ehr.search.index import Index

MAX_REQUEST_BYTES = 1_000_000
ASSETS = files(__package__) / "assets"
NOTE_SCRIPTS = ("charts.js", "correcting.js", "reader.js", "ask.js", "protocol.js", "review.js", "table.js")
VECTOR_SCRIPTS = ("map.js", "atlas.js", "similar.js")
HEADERS = {
    # Plotly writes styles, and compiles its WebGL drawing code, as it runs.
    "Content-Security-Policy": "default-src 'none'; script-src 'self' 'unsafe-eval'; style-src 'self' 'unsafe-inline'; "
    "connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def create_app(token: str, index: Index | None, bench: Workbench | None) -> FastAPI:
    """The index brings the search and the map, and the workbench all that needs the notes."""
    app = FastAPI(openapi_url=None)
    scripts = ("page.js", *NOTE_SCRIPTS * bool(bench), *VECTOR_SCRIPTS * bool(index))

    @app.middleware("http")
    async def guard(request: Request, proceed: Callable[[Request], Awaitable[Response]]) -> Response:
        response = _refusal(request, token) or await proceed(request)
        response.headers.update(HEADERS)
        return response

    # Another site could otherwise point its own name at 127.0.0.1, and read the answers as its own.
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])
    app.add_exception_handler(CaueError, lambda _, error: PlainTextResponse(str(error), 422))
    app.add_exception_handler(OSError, lambda _, error: PlainTextResponse(f"Nothing was saved: {error}", 507))
    app.exception_handler(RequestValidationError)(_invalid)

    @app.get("/")
    def page() -> HTMLResponse:
        templates = Environment(loader=PackageLoader(__package__, "assets"), autoescape=True, undefined=StrictUndefined)
        corpus = bench and bench.population.corpus
        patients = corpus.patients if corpus else index.people.table if index else {}
        known = {name for name in ("age", "sex", "last_note_time") if patients[name].drop_null()}
        shown = {"index": index, "corpus": corpus, "known": known, "token": token, "scripts": scripts}
        limits = {"max_bytes": MAX_REQUEST_BYTES, "max_results": MAX_RESULTS}
        return HTMLResponse(templates.get_template("explorer.html").render(shown | limits))

    @app.get("/assets/{name}")
    def asset(name: str) -> Response:
        if name not in ("explorer.css", "plotly.js", *scripts):
            return PlainTextResponse("No such file.", 404)
        return Response(_asset(name), media_type="text/css" if name.endswith(".css") else "text/javascript")

    if bench:
        for add_routes in (add_cohort_routes, add_patient_routes, add_protocol_routes, add_table_routes):
            add_routes(app.router, bench)
    if index:
        add_search_routes(app.router, index, patient_map := PatientMap(index))
        if bench:
            add_selection_routes(app.router, bench, patient_map)
    return app


def _invalid(_: Request, error: RequestValidationError) -> Response:
    """Names the field and the cause, but not the value, which may be a note."""
    first = error.errors()[0]
    field = next((own for own in first["loc"][1:] if isinstance(own, str)), "the request")
    return PlainTextResponse(f"{field.replace('_', ' ').capitalize()}: {first['msg']}.", 422)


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
