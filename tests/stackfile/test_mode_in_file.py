"""Editing `gpufleet:mode` in a stack file."""

import pytest

from gpufleet.base.errors import UserError
from gpufleet.stackfile.mode import with_mode, write_whole


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "config:  # ours\n    # why\n    a: 1\n",
            "config:  # ours\n    gpufleet:mode: asleep\n    # why\n    a: 1\n",
        ),
        (
            "config:\n  gpufleet:mode: 'awake'  # by day\n  a: 1",
            "config:\n  gpufleet:mode: 'asleep'  # by day\n  a: 1",
        ),
        ("config:\n  gpufleet:mode:\n  a: 1\n", "config:\n  gpufleet:mode: asleep\n  a: 1\n"),
        ("config:\n  mode: awake\n", "config:\n  mode: asleep\n"),
        (
            "\ufeff# é😀\r\nconfig:\r\n  a: 1\r\n",
            "\ufeff# é😀\r\nconfig:\r\n  gpufleet:mode: asleep\r\n  a: 1\r\n",
        ),
        (
            "---\n---\nconfig:\n  a: {mode: x}\n---\n",
            "---\n---\nconfig:\n  gpufleet:mode: asleep\n  a: {mode: x}\n---\n",
        ),
        ('{"config": {"a": 1}}', '{"config": {"gpufleet:mode": "asleep", "a": 1}}'),
    ],
)
def test_every_other_byte_stays(tmp_path, before, after):
    path = tmp_path / "Pulumi.dev.yaml"
    for text in (before, after):
        path.write_bytes(text.encode())
        assert with_mode(path, "asleep", "gpufleet") == after.encode()


def test_a_value_that_others_share_is_not_edited(tmp_path):
    (tmp_path / "a.yaml").write_text("config:\n  other: &it awake\n  gpufleet:mode: *it\n")
    with pytest.raises(UserError, match="on a line of its own"):
        with_mode(tmp_path / "a.yaml", "asleep", "lab")


def test_the_file_is_replaced_whole_or_not_at_all_and_keeps_its_link_and_permissions(tmp_path, monkeypatch):
    real, link = tmp_path / "real.yaml", tmp_path / "link.yaml"
    real.write_text("old")
    real.chmod(0o640)
    link.symlink_to(real)
    write_whole(link, b"new")
    assert (link.is_symlink(), real.read_text(), real.stat().st_mode & 0o777) == (True, "new", 0o640)

    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(UserError, match=r"No space left on device\. It is unchanged"):
        write_whole(link, b"newer")
    assert (real.read_text(), set(tmp_path.iterdir())) == ("new", {real, link})
