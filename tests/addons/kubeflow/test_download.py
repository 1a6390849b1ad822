"""The download of Kubeflow's source, against a local server."""

import functools
import hashlib
import http.server
import io
import tarfile
import threading

import pytest

from gpufleet.addons.kubeflow import source
from gpufleet.base import pins
from gpufleet.base.errors import UserError

FILES = {"a/kustomization.yaml": b"resources: []\n", "b.yaml": b"b\n"}
LISTING = "".join(f"{hashlib.sha256(data).hexdigest()}  {name}\n" for name, data in FILES.items())
ARCHIVE = pins.Archive("owner/manifests", "c0ffee", hashlib.sha256(LISTING.encode()).hexdigest())


class Mirror:
    def __init__(self, folder, url):
        self.file, self.url = folder / "owner/manifests/archive/c0ffee.tar.gz", url
        self.file.parent.mkdir(parents=True)

    def publish(self, files):
        with tarfile.open(self.file, "w:gz") as tar:
            for name, data in files.items():
                member = tarfile.TarInfo(f"manifests-c0ffee/{name}")
                member.size = len(data)
                tar.addfile(member, io.BytesIO(data))

    def locate(self):
        return source.locate(self.url, self.file.parent, [ARCHIVE])[0]


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    monkeypatch.setenv("GPUFLEET_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv(source.VARIABLE, raising=False)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "served")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield Mirror(tmp_path / "served", f"http://127.0.0.1:{server.server_port}")
        server.shutdown()


def test_a_download_is_verified_and_then_served_from_the_cache(mirror):
    mirror.publish(FILES)
    first = mirror.locate()
    mirror.file.unlink()
    assert mirror.locate() == first
    assert first.is_pinned
    assert (first.folder / "b.yaml").read_bytes() == b"b\n"


def test_a_damaged_cache_is_downloaded_again(mirror):
    mirror.publish(FILES)
    (mirror.locate().folder / "b.yaml").write_text("changed")
    assert (mirror.locate().folder / "b.yaml").read_bytes() == b"b\n"


@pytest.mark.parametrize(
    "change", [{"b.yaml": b"changed"}, {"added.yaml": b""}, {"../../../../escaped": b""}]
)
def test_other_files_are_refused_and_not_kept(mirror, tmp_path, change):
    mirror.publish(FILES | change)
    with pytest.raises(UserError, match=r"does not hold the pinned files|outside the destination"):
        mirror.locate()
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [mirror.file]


@pytest.mark.parametrize("damage", [lambda data: data[:60], lambda data: b"<html>Log in</html>", None])
def test_a_failed_download_says_how_to_supply_the_source(mirror, damage):
    if damage:
        mirror.publish(FILES)
        mirror.file.write_bytes(damage(mirror.file.read_bytes()))
    with pytest.raises(UserError, match=source.VARIABLE):
        mirror.locate()


def test_the_variable_overrides_the_stack_and_a_folder_that_differs_is_marked(mirror, tmp_path, monkeypatch):
    (tmp_path / "mine/manifests").mkdir(parents=True)
    monkeypatch.setenv(source.VARIABLE, str(tmp_path / "mine"))
    tree = mirror.locate()
    assert (tree.folder, tree.is_pinned) == (tmp_path / "mine/manifests", False)
