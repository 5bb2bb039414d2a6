"""Keep compiled code on disk under a hash of their sources, wherever the package is."""

import hashlib
import os
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import caching

_config: Any = numba.config


def _folder() -> str:
    """A folder for this version of the sources: Numba alone misses edits to callees."""
    here = Path(__file__).parent
    sources = [*sorted(here.glob("*.py")), *sorted(here.parent.glob("protocols/*.py"))]
    sources += [here.parent / "features.py", here.parent / "services.py"]
    digest = hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()[:16]
    home = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser()
    root = Path(_config.CACHE_DIR or home / "gridrange" / "compiled")
    return str(root / (f"{digest}-checked" if _config.BOUNDSCHECK else digest))


_FOLDER = _folder()


class _Locator(caching.UserProvidedCacheLocator):
    def get_cache_path(self) -> str:
        return _FOLDER

    @classmethod
    def from_function(cls, py_func: Any, py_file: str) -> Any:
        return cls(py_func, py_file)


class _Files(caching.CompileResultCacheImpl):
    _locator_classes = [_Locator]  # noqa: RUF012


class CodeCache(caching.FunctionCache):
    """Loads without Numba's compiler tables, which take a third of a second and are not needed."""

    _impl_class = _Files

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with suppress(OSError):
            if compiled := self._load_overload(sig, target_context):  # type: ignore[no-untyped-call]
                return compiled
        _announce_compiling()
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):  # Where nothing is writable, every process compiles for itself.
            super().save_overload(sig, data)  # type: ignore[no-untyped-call]


@cache
def _announce_compiling() -> None:
    print("Compiling the flow engine, once: about a minute", file=sys.stderr)
