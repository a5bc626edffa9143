"""Chains on disk, so that a long run can stop and go on to the same result."""

import hashlib
import json
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from robustmf._engine.backends.tiles import Tiles
from robustmf._files.outputs import replacing
from robustmf._lowrank.sampling.chains import Chain

# Writing a chain takes about as long as five sweeps.
SWEEPS_BETWEEN_WRITES = 100


def data_digest(tiles: Tiles) -> str:
    digest = hashlib.sha256(repr(tiles.layout).encode())
    for tile in tiles.tiles:
        digest.update(tile.data)
    return digest.hexdigest()


@dataclass(frozen=True)
class Checkpoints:
    """A folder with one file for each chain."""

    folder: Path
    settings: dict[str, str]  # all that the draws depend on
    most_draws: int  # of a chain

    def offer(self, chain: Chain, tiles: Tiles, last: bool) -> None:
        if chain.sweeps % SWEEPS_BETWEEN_WRITES and not last:
            return
        metadata = {"settings": self.settings, "history": chain.history}
        arrays: dict[str, Any] = {"metadata": json.dumps(metadata)}
        arrays |= {"warmup": np.array(chain.warmup), "draws": np.array(chain.draws)}
        for owner, state in enumerate([chain.state, *(tile.state for tile in tiles.tiles)]):
            arrays |= {f"{owner}.{name}": array for name, array in state.items()}
        with replacing(self._path(chain.index)) as partial:
            np.savez(partial, **arrays)

    def resume(self, index: int, tiles: Tiles) -> Chain | None:
        path = self._path(index)
        if not path.exists():
            return None
        try:
            with path.open("rb") as file, np.lib.npyio.NpzFile(file) as members:
                arrays = dict(members)
            metadata = json.loads(arrays.pop("metadata").item())
            warmup, draws = list(arrays.pop("warmup")), list(arrays.pop("draws"))
            settings = metadata["settings"]
            chain = Chain(index, {}, metadata["history"], warmup, draws)
        except (zipfile.BadZipFile, EOFError, KeyError, ValueError) as error:
            raise ValueError(
                f"{path} is damaged, or is not a checkpoint of this release ({error})"
            ) from error
        changed = [name for name, value in self.settings.items() if settings.get(name) != value]
        if len(chain.draws) > self.most_draws:
            changed.append("n_draws (it can only grow)")
        if changed:
            raise ValueError(
                f"{path} is from a run that differs in {', '.join(changed)}. "
                "Restore the setting, or choose another checkpoint folder."
            )
        states = [chain.state, *(tile.state for tile in tiles.tiles)]
        for member, array in arrays.items():
            owner, name = member.split(".")
            states[int(owner)][name] = array
        return chain

    def _path(self, index: int) -> Path:
        return self.folder / f"chain-{index + 1}.npz"
