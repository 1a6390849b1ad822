"""`make bench`: the time that `gpufleet usage` takes for 100 nodes and 400 users, on the real Prometheus."""

import statistics
import tempfile
import time
from pathlib import Path

from gpufleet.base.yamlfile import dump_documents
from tests import history
from tests.support import gpufleet, lab

NODES, USERS, DAYS, SHIFT_MINUTES = 100, 400, 30, 360
NODE = {"group": "train", "type": "p4d.24xlarge", "zone": "us-east-1a"}


def series(end):
    """Every node is held at every minute. Four people take turns on each, in shifts of six hours."""
    times = range(end - DAYS * 86400 + 60, end + 1, 60)
    yield ("gpufleet:nodes", {"measure": "recorded"}), ((t, 1) for t in times)
    yield ("gpufleet:nodes", NODE | {"measure": "up"}), ((t, NODES) for t in times)
    turns = USERS // NODES
    shifts = [[t for t in times if t // 60 // SHIFT_MINUTES % turns == turn] for turn in range(turns)]
    for user in range(USERS):
        labels, own = NODE | {"namespace": "nlp", "user": f"user{user}@example.com"}, shifts[user % turns]
        yield ("gpufleet:nodes", labels | {"measure": "held"}), ((t, 1) for t in own)
        yield ("gpufleet:nodes", labels | {"measure": "busy"}), ((t, t * 7919 % 101 / 100) for t in own)


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "Pulumi.lab.yaml").write_text(dump_documents({"config": lab(budget={"maxMonthly": 10**8})}))
        history.load(folder, series(int(time.time()) // 60 * 60))
        with history.serving(folder) as url:

            def seconds(days):
                started = time.monotonic()
                done = gpufleet(
                    "usage", "-f", folder / "Pulumi.lab.yaml", "--prometheus", url, f"--since={days}d"
                )
                assert done.stdout.count("@example.com") == USERS, done.stderr
                return time.monotonic() - started

            short, long = (statistics.median(seconds(days) for _ in range(5)) for days in (DAYS // 10, DAYS))
    print(f"usage, {NODES} nodes and {USERS} users, median of 5")
    print(f"{DAYS // 10} days: {short:.2f} s. {DAYS} days: {long:.2f} s, which is {long / short:.1f}x.")


if __name__ == "__main__":
    main()
