"""Online transfer learning: estimators, transformers and an experiment runner.

Exports are imported on first use, so that the command line starts without scikit-learn.
"""

from typing import TYPE_CHECKING

__version__ = "0.3.0"

if TYPE_CHECKING:
    from otl_bench.registry import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        import otl_bench.registry as registry

        if name == "__all__":
            return list(registry.get_exports())
        if name not in registry.get_exports():
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return registry.load_export(name)

    def __dir__() -> list[str]:
        return __getattr__("__all__")
