"""Joins a Ray cluster, or starts one that stays on this machine."""

import logging
import os
import secrets
import site
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from lqc_guard.errors import InputError, needs_extra
from lqc_guard.runtime.cpus import usable_cpus

LOCAL = "local"
"""Ray's name for a new cluster on this machine."""

_QUIET = {"RAY_USAGE_STATS_ENABLED": "0"}
_ON_LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
"""Despite the name, on Linux too. Without it Ray listens on the address that has a route to 8.8.8.8."""
_LAUNCHER_CONFIG = "ray_bootstrap_config.yaml"
_TOKEN = secrets.token_hex()
"""For a cluster that is started here. Ray would save one in the head's home, where the workers do not look."""


def check_options(address: str | None, actors: int | None) -> None:
    if actors is not None and not address:
        raise InputError("--actors applies to a Ray cluster; add --ray, or leave it out.")
    if actors is not None and actors < 1:
        raise InputError(f"--actors is {actors}; pass 1 or more.")
    if address and address.startswith("ray://"):
        raise InputError("Ray Data does not run over a ray:// address; run this on a node, with --ray auto.")


@contextmanager
def connected(address: str, cpus: int | None = None) -> Iterator[Any]:
    """The module `ray`, connected. A connection that the program has already made is used, and stays open."""
    local = _ON_LOOPBACK | {"RAY_AUTH_TOKEN": os.environ.get("RAY_AUTH_TOKEN", _TOKEN)}
    with _environment(_QUIET | (local if address == LOCAL else {})):
        with needs_extra("ray"):
            import ray.data
        if ray.is_initialized():
            yield ray
            return
        logging.getLogger("ray.data").setLevel(logging.ERROR)
        try:
            if address == LOCAL:
                with _launcher_home() as home:
                    _start_here(ray, home, cpus or usable_cpus())
                    yield ray
            else:
                _join(ray, address)
                yield ray
        finally:
            ray.shutdown()


def _join(ray: Any, address: str) -> None:
    try:
        ray.init(address, logging_level=logging.WARNING, log_to_driver=False)
    except ConnectionError as error:
        raise InputError(f"No Ray cluster answers at {address}; start one, or pass --ray alone.") from error


@contextmanager
def _launcher_home() -> Iterator[str]:
    """Even with usage statistics off, Ray's head asks the clouds' metadata addresses where it runs.

    It does not if its home folder has a cluster launcher's config, so it is given a home with an empty one.
    """
    with TemporaryDirectory() as home:
        Path(home, _LAUNCHER_CONFIG).write_text("{}")
        yield home


def _start_here(ray: Any, home: str, cpus: int) -> None:
    workers = {"env_vars": {"HOME": str(Path.home())}}  # The models are cached under the real one.
    with _environment({"HOME": home, "PYTHONUSERBASE": site.getuserbase()}):
        ray.init(
            LOCAL,
            num_cpus=cpus,
            include_dashboard=False,
            runtime_env=workers,
            logging_level=logging.WARNING,
            log_to_driver=False,
        )


@contextmanager
def _environment(variables: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            os.environ.pop(name, None)
        os.environ.update(before)
