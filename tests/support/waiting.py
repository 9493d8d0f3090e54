import time


def eventually(condition, timeout_s=60, interval_s=0.05):
    """Calls `condition` until it returns something true, and returns that."""
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        if time.monotonic() > deadline:
            code = getattr(condition, "__code__", None)
            what = f"{code.co_name} at {code.co_filename}:{code.co_firstlineno}" if code else condition
            raise AssertionError(f"Still {result!r} after {timeout_s} s: {what}")
        time.sleep(interval_s)
    return result
