"""A trained model on disk: `config.json`, the weights that it names by checksum, and a card."""

import hashlib
import json
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np
import safetensors.numpy
from pydantic import BaseModel, ConfigDict

from lqc_guard.errors import ModelError
from lqc_guard.runtime.arrays import Tensors
from lqc_guard.runtime.spec import BackboneSpec

SHIPPED = Path(__file__).parents[1] / "weights"
UPDATE_PREFIX = "backbone."
_CONFIG, _CARD = "config.json", "MODEL_CARD.md"

Folder = str | os.PathLike[str]
Migration = Callable[[dict[str, Any], Tensors], tuple[dict[str, Any], Tensors]]
"""From a config's fields and the tensors in one format to those in the next."""


class ModelConfig(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    model_type: ClassVar[str]
    format_version: ClassVar[int] = 1
    backbone: BackboneSpec


Config = TypeVar("Config", bound=ModelConfig)


def _weights_name(checksum: str) -> str:
    return f"weights-{checksum[:12]}.safetensors"


def _write_whole(path: Path, content: bytes) -> None:
    partial = path.with_name(f".{path.name}.partial")
    with partial.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def _stored_type(config: Path) -> str | None:
    """The type of the model that the file describes, or `None` if it is not one of ours."""
    try:
        fields = json.loads(config.read_bytes())
        return str(fields["model_type"]) if "weights_sha256" in fields else None
    except (KeyError, TypeError, ValueError):
        return None


def check_writable(folder: Folder, config_type: type[ModelConfig]) -> None:
    """Refuse a folder whose `config.json` belongs to anything but a model of this type."""
    config = Path(folder, _CONFIG)
    if not config.is_file():
        return
    found = _stored_type(config)
    if found is None:
        raise ModelError(f"{config} is not an lqc-guard model's, and would be overwritten; choose another folder.")
    if found != config_type.model_type:
        raise ModelError(
            f"{folder} holds a {found}, which would be overwritten by a {config_type.model_type}; "
            "choose another folder."
        )


def updates_in(tensors: Tensors, part: str = "") -> Tensors:
    """The low-rank updates to a backbone's weights. `part` begins the names of a further model's tensors."""
    prefix = part + UPDATE_PREFIX
    return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}


@dataclass(frozen=True)
class StoredModel(Generic[Config]):
    config: Config
    tensors: Tensors
    card: str = ""

    @property
    def updates(self) -> Tensors:
        return updates_in(self.tensors)

    def save(self, folder: Folder) -> None:
        """Write the model. Replacing `config.json` is the one step that switches from an old model to this one."""
        folder = Path(folder)
        weights = safetensors.numpy.save({name: np.ascontiguousarray(t) for name, t in self.tensors.items()})
        checksum = hashlib.sha256(weights).hexdigest()
        header = {
            "format_version": self.config.format_version,
            "model_type": self.config.model_type,
            "weights_sha256": checksum,
        }
        try:
            check_writable(folder, type(self.config))
            folder.mkdir(parents=True, exist_ok=True)
            _write_whole(folder / _weights_name(checksum), weights)
            config = json.dumps(header | self.config.model_dump(mode="json"), indent=2)
            _write_whole(folder / _CONFIG, f"{config}\n".encode())
            _write_whole(folder / _CARD, self.card.encode())
            for old in set(folder.glob(_weights_name("?" * 12))) - {folder / _weights_name(checksum)}:
                old.unlink()
        except OSError as error:
            raise ModelError(f"Could not save to {folder} ({error.strerror}); choose a writable folder.") from error


def load_model(
    folder: Folder, config_type: type[Config], migrations: Mapping[int, Migration] | None = None
) -> StoredModel[Config]:
    """The model in the folder, which is only read. `migrations` take each earlier format to the next."""
    migrations = migrations or {}
    folder = Path(folder)
    if not (folder / _CONFIG).is_file():
        raise ModelError(f"There is no {_CONFIG} in {folder}; name a folder made by `lqc-guard train` or `calibrate`.")
    try:
        fields = dict(json.loads((folder / _CONFIG).read_bytes()))
        version, newest = fields.pop("format_version"), config_type.format_version
        if (found := fields.pop("model_type")) != config_type.model_type:
            raise ModelError(f"{folder} holds a {found}; name the folder of a {config_type.model_type}.")
        if version not in (newest, *migrations):
            raise ModelError(
                f"{folder} has format version {version!r} and this release reads up to {newest}; upgrade lqc-guard."
            )
        checksum = fields.pop("weights_sha256")
        weights = (folder / _weights_name(checksum)).read_bytes()
        if hashlib.sha256(weights).hexdigest() != checksum:
            raise ValueError("the weights do not match their checksum")
        tensors: Tensors = safetensors.numpy.load(weights)
        for earlier in range(version, config_type.format_version):
            fields, tensors = migrations[earlier](fields, tensors)
        card = (folder / _CARD).read_text("utf-8") if (folder / _CARD).exists() else ""
        return StoredModel(config_type(**fields), tensors, card)
    except (OSError, KeyError, TypeError, ValueError) as error:
        cause = f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"
        raise ModelError(f"The model in {folder} is damaged ({cause}); restore it or train it again.") from error
