"""The folder of converted backbones. An entry appears whole or not at all."""

import hashlib
import os
import shlex
import shutil
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from lqc_guard.errors import ModelError
from lqc_guard.runtime.arrays import Tensors
from lqc_guard.runtime.spec import BackboneSpec

_CONVERSION_VERSION = 2  # Raise it when the converted files change.
_READ_AND_WRITE = 0o666


def cache_folder() -> Path:
    return Path(os.environ.get("LQC_GUARD_CACHE") or user_cache_path("lqc-guard")).expanduser()


def entry_name(spec: BackboneSpec, updates: Tensors) -> str:
    digest = hashlib.sha256(f"{_CONVERSION_VERSION}{spec.model_dump_json()}".encode())
    for name in sorted(updates):
        digest.update(updates[name].tobytes())
    for path in sorted(Path(spec.name).glob("*.safetensors")):  # A local backbone has no revision.
        digest.update(f"{path.stat().st_size} {path.stat().st_mtime_ns}".encode())
    return f"{Path(spec.name).name}-{digest.hexdigest()[:16]}"


def converted(spec: BackboneSpec, updates: Tensors) -> Path:
    """The folder of this backbone's served files, made on first use. A warm cache is only read."""
    entry = cache_folder() / entry_name(spec, updates)
    _check_readable(entry)
    try:
        if not entry.is_dir():
            entry.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(f"{entry}.lock"):
                if not entry.is_dir():
                    _fill(entry, spec, updates)
    except OSError as error:
        raise ModelError(
            f"Could not write to {entry.parent} ({error.strerror or error}); set LQC_GUARD_CACHE to a writable "
            "folder with free space, or to one made by `lqc-guard prepare`."
        ) from error
    return entry


def _check_readable(entry: Path) -> None:
    try:
        for file in entry.iterdir():
            file.open("rb").close()
    except PermissionError as error:
        raise ModelError(
            f"This user may not read {error.filename}; set LQC_GUARD_CACHE to another folder, or have the owner run: "
            f"chmod -R a+rX {shlex.quote(str(entry.parent))}"
        ) from error
    except OSError:
        pass  # A missing entry is about to be made, and a damaged one is reported when it is loaded.


def _fill(entry: Path, spec: BackboneSpec, updates: Tensors) -> None:
    from lqc_guard.runtime.conversion import convert  # Its imports would slow every warm start.

    partial = Path(f"{entry}.partial")
    shutil.rmtree(partial, ignore_errors=True)  # left by a killed process
    partial.mkdir()
    try:
        convert(spec, updates, partial)
        # onnx writes its weights for their owner alone. The new folder's mode is the one that the umask allows.
        for file in partial.iterdir():
            file.chmod(partial.stat().st_mode & _READ_AND_WRITE)
        partial.rename(entry)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
