"""Waits for something that can only be polled."""

from collections.abc import Callable

import tenacity


def wait_until(is_done: Callable[[], object], seconds: float, every: float) -> bool:
    """Calls `is_done` until it is true or the time is up, and returns whether it became true."""
    polling = tenacity.Retrying(
        retry=tenacity.retry_if_not_result(bool),
        stop=tenacity.stop_after_delay(seconds),
        wait=tenacity.wait_fixed(every),
        retry_error_callback=lambda _: False,
    )
    return bool(polling(is_done))
