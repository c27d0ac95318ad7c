"""The routes of the screen for a protocol."""

from fastapi import APIRouter, Response
from fastapi.responses import JSONResponse

from caue_ehr.explorer import requests
from caue_ehr.explorer.downloads import zipped
from caue_ehr.explorer.protocols import Protocols
from caue_ehr.explorer.workbench import Workbench
from caue_ehr.storage.scratch import scratch_folder


def add_protocol_routes(routes: APIRouter, bench: Workbench) -> None:
    protocols, studies = Protocols(bench), bench.studies

    @routes.post("/api/protocols")
    def saved() -> JSONResponse:
        return JSONResponse(protocols.saved())

    @routes.post("/api/protocol-lines")
    def lines(pasted: requests.PastedProtocol) -> JSONResponse:
        return JSONResponse(protocols.lines_of(pasted.text))

    @routes.post("/api/protocol")
    def counts(protocol: requests.CorrectedProtocol) -> JSONResponse:
        return JSONResponse(protocols.counts(protocol))

    @routes.post("/api/protocol-patients")
    def patients(page: requests.ProtocolPage) -> JSONResponse:
        return JSONResponse(protocols.patients(page))

    @routes.post("/api/protocol-review")
    def review(protocol: requests.ProtocolReview) -> JSONResponse:
        criteria = protocols.criteria(protocol)
        with studies.lock:
            protocols.keep(protocol, study := studies.of_criteria(criteria, protocol.verdicts_of))
            return JSONResponse(bench.verdicts(study))

    @routes.post("/api/protocol-verdict")
    def verdict(given: requests.ProtocolVerdict) -> JSONResponse:
        criteria = protocols.criteria(given)
        with studies.lock:
            protocols.keep(given, study := studies.for_a_verdict(criteria))
            conflict = bench.judge(study, given)
            return JSONResponse(bench.verdicts(study) | {"conflict": conflict})

    @routes.post("/api/protocol-file")
    def protocol_file(protocol: requests.ProtocolFile) -> Response:
        if protocol.ending == "txt":
            return Response(protocols.text_of(protocol), media_type="application/octet-stream")
        with scratch_folder() as scratch:
            protocols.screened(protocol).screening.save(scratch / "screened")
            return Response(zipped(scratch / "screened"), media_type="application/zip")
