"""Lists the IAM action of each call: a role's in `calls.log`, and a real pod's in `pod-calls.log`.

The stand-ins have no role, so their calls are not listed.
"""

import io
import re
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import parse_qs
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from werkzeug.wrappers import Request

POD_KEY = "pod"
_SIGNED_BY_A_ROLE = re.compile(rf"Credential=(ASIA\w+|{POD_KEY})/\d+/[\w-]+/([\w-]+)/")


def action_of(environ: WSGIEnvironment) -> str:
    """`*` for an API such as EKS's, which names its actions by path."""
    request = Request(environ)
    body = request.get_data()
    environ["wsgi.input"] = io.BytesIO(body)
    named = parse_qs(body.decode(errors="replace")).get("Action") or [
        request.headers.get("X-Amz-Target", "*")
    ]
    return named[0].rpartition(".")[2]


def recording(app: WSGIApplication, folder: Path) -> WSGIApplication:
    def serve(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if signed := _SIGNED_BY_A_ROLE.search(environ.get("HTTP_AUTHORIZATION", "")):
            with (folder / ("pod-calls.log" if signed[1] == POD_KEY else "calls.log")).open("a") as log:
                log.write(f"{signed[2]}:{action_of(environ)}\n")
        return app(environ, start_response)

    return serve
