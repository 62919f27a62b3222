"""Learn, live, what to recommend when tastes shift and audiences come in bursts."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from streamapp.engine.api import Engine

__all__ = ["Engine"]


def __getattr__(name: str) -> Any:
    # numba takes most of a second to import, which `streamapp --help` should not pay.
    if name == "Engine":
        from streamapp.engine.api import Engine

        return Engine
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
