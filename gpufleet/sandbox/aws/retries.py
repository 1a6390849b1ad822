"""Answers an SDK's retry of a call with that call's first answer.

On a busy machine the provider sometimes loses an answer and sends the call again. The emulator would
then make a second resource, or refuse to.
"""

import threading
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from werkzeug.wrappers import Request, Response


@dataclass
class _Call:
    lock: threading.Lock = field(default_factory=threading.Lock)
    answer: Response | None = None


def answering_once(app: WSGIApplication) -> WSGIApplication:
    @lru_cache(maxsize=2000)
    def call_with(invocation_id: str) -> _Call:
        return _Call()

    def serve(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        invocation_id = Request(environ).headers.get("amz-sdk-invocation-id")
        call = call_with(invocation_id) if invocation_id else _Call()
        with call.lock:
            if call.answer is None or call.answer.status_code >= 400:
                call.answer = Response.from_app(app, environ, buffered=True)
            return call.answer(environ, start_response)

    return serve
