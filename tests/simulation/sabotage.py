"""Takes a safeguard out of the product for one test, to show that the checks would miss it."""

import inspect
import textwrap


def take_out(monkeypatch, owner, name, old, new):
    """Replaces `old` with `new` in the source of a function or method."""
    function = getattr(owner, name)
    source = textwrap.dedent(inspect.getsource(function))
    if source.count(old) != 1:
        raise LookupError(f"{function.__qualname__} must contain {old!r} exactly once")
    scope = {}
    exec(source.replace(old, new), function.__globals__, scope)
    monkeypatch.setattr(owner, name, scope[name])
