"""The Kubernetes client follows a kubeconfig's connection settings, against a TLS server on loopback."""

import json
import socket
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from gpufleet.clients.kubernetes import ApiRefusal, ClusterApi
from gpufleet.sandbox.kube import kubeconfig
from gpufleet.sandbox.standins.authority import issue_into

NAME = "kubernetes.example.test"


class Api(BaseHTTPRequestHandler):
    """Answers with the status that the path names, and with the caller's token."""

    def do_GET(self):
        body = json.dumps({"caller": self.headers["Authorization"]}).encode()
        self.send_response(int(self.path[1:]))
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


class RefusingProxy(BaseHTTPRequestHandler):
    def do_CONNECT(self):
        self.send_error(502, f"the proxy was asked for {self.path}")


@pytest.fixture
def serve():
    servers = []

    def start(handler, context=None):
        servers.append(ThreadingHTTPServer(("127.0.0.1", 0), handler))
        if context:
            servers[-1].socket = context.wrap_socket(servers[-1].socket, server_side=True)
        threading.Thread(target=servers[-1].serve_forever, args=(0.05,)).start()
        return f"127.0.0.1:{servers[-1].server_port}"

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def connect(serve, save, tmp_path):
    """Connects to a server whose certificate is for `NAME`, and not for the server's address."""
    issue_into(tmp_path, [NAME])
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "tls.crt", tmp_path / "tls.key")
    address = serve(Api, context)

    def with_settings(settings):
        cluster = {"server": f"https://{address}", "certificate-authority": "ca.crt"} | settings
        return ClusterApi.of_kubeconfig(
            str(save("kubeconfig", kubeconfig("lab", cluster, {"token": "dummy"})))
        )

    return with_settings


def test_a_certificate_for_another_name_is_refused(connect):
    with pytest.raises(OSError, match="mismatch"):
        connect({}).get("/200")


@pytest.mark.filterwarnings("ignore:Unverified HTTPS")
@pytest.mark.parametrize("settings", [{"tls-server-name": NAME}, {"insecure-skip-tls-verify": True}], ids=str)
def test_the_kubeconfig_can_accept_that_certificate(connect, settings):
    assert connect(settings).get("/200") == {"caller": "Bearer dummy"}


def test_the_kubeconfigs_proxy_is_used(connect, serve, monkeypatch):
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    with pytest.raises(OSError, match=r"the proxy was asked for 127\.0\.0\.1"):
        connect({"tls-server-name": NAME, "proxy-url": f"http://{serve(RefusingProxy)}"}).get("/200")


def test_only_a_missing_object_is_no_error(connect):
    cluster = connect({"tls-server-name": NAME})
    assert (cluster.get("/404"), cluster.items("/404")) == (None, [])
    with pytest.raises(ApiRefusal, match="403: Forbidden"):
        cluster.items("/403")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(OSError, match="cannot reach"):
            connect({"server": f"https://127.0.0.1:{closed.getsockname()[1]}"}).get("/200")
