"""Following the camera through key frames.

Every link in a chain of key frames adds its error. So they are kept, and a frame is located against
the oldest that is near: a camera that shakes or comes back does not drift.
"""

from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from robustmf._video.camera.key_frame import KeyFrame
from robustmf._video.camera.warps import displacement, scaled, warped
from robustmf._video.model.filters import Shape, gradient_energy, halved, known_or, smoothed
from robustmf._video.tuning import TUNING

# Brightness by index. While the camera stands still, most are never asked for.
Pictures = Callable[[int], np.ndarray]
_STILL = np.eye(3)


class _Key:
    """A key frame, and how it fared when it was last looked for."""

    def __init__(
        self, picture: np.ndarray, from_first: np.ndarray, trust: np.ndarray | None
    ) -> None:
        self._frame, self._shape = KeyFrame(picture, trust), picture.shape
        self._from_first, self.to_first = from_first, np.linalg.inv(from_first)
        self._supports = deque([1.0], 3)

    def locate(self, brightness: np.ndarray, guess: np.ndarray) -> np.ndarray | None:
        start = guess @ self.to_first
        # A far frame will be the next key, so it is worth a search.
        usual = min(self._supports) if _is_near(start, _STILL, self._shape) else np.inf
        warp, support = self._frame.locate(brightness, start, usual)
        self._supports.append(support)
        jumped = not _is_near(warp, start, self._shape)
        found = support > (TUNING.firm_support if jumped else TUNING.least_support)
        found &= displacement(warp, self._shape) < max(self._shape) / 2
        return scaled(warp @ self._from_first) if found else None

    def is_at(self, brightness: np.ndarray, warp: np.ndarray) -> bool:
        return self._frame.supports(brightness, warp @ self.to_first)[0] > TUNING.firm_support


class _Loss(NamedTuple):
    """A key that a moving camera could not find where it should have been."""

    key: _Key
    time: int
    keys: list[_Key]  # as they were


class _Atlas:
    def __init__(self, picture: Pictures, calm: np.ndarray) -> None:
        self._picture, self._calm, self._shape = picture, calm, picture(0).shape
        self._keys = [_Key(picture(0), _STILL, None)]
        self._trust: np.ndarray | None = None
        self._loss: _Loss | None = None
        self.warps = [_STILL]

    def advance(self) -> None:
        """Add the warp into the next picture, or into the next few."""
        time, latest = len(self.warps), self.warps[-1]
        key = self._oldest_near(latest) or self._keys[-1]
        stir = _apart(np.array(self.warps[-1 - TUNING.still_stride :]), latest, self._shape).max()
        is_slight = time > TUNING.still_stride and stir < TUNING.least_move / 2
        if is_slight and not self._loss and self._skip(key):
            return
        guess, frame = self._guess(), self._picture(time)
        if is_lost := (warp := key.locate(frame, guess)) is None:
            if stir < 2 * TUNING.least_move and not self._loss and self._wait_for(key):
                return
            self._loss = self._loss or _Loss(key, time, self._keys)
            self._keys = [other for other in self._keys if other is not key]
            warp = _Key(self._picture(time - 1), latest, self._trust).locate(frame, guess)
        self.warps.append(warp := latest if warp is None else warp)
        if is_lost or not self._oldest_near(warp):
            back = latest @ np.linalg.inv(warp)
            self._trust = _trust(self._picture(time - 1), frame, back, self._trust)
            self._keys = [*self._keys, _Key(frame, warp, self._trust)]
        if self._loss and self._loss.time < time:
            self._recover(self._loss)

    def _guess(self) -> np.ndarray:
        """A steady pan goes on, and a shake does not. If in doubt, half of the last step."""
        first, second, latest = (self.warps[max(len(self.warps) - back, 0)] for back in (3, 2, 1))
        change, step = _apart(np.array([2 * second - first, second]), latest, self._shape)
        ahead = (latest - second) / 2
        # The shift alone goes on in full, or an error in the rest would feed itself.
        ahead[:2, 2] *= 2 if change < step / 3 else 1
        return latest + ahead

    def _skip(self, key: _Key) -> bool:
        """Over calm frames, if the camera still stands after them."""
        time, latest = len(self.warps), self.warps[-1]
        ahead = self._calm[time - 1 : time - 1 + TUNING.still_stride]
        warp = key.locate(self._picture(time + len(ahead) - 1), latest) if ahead.all() else None
        if warp is None or _apart(warp, latest, self._shape) >= TUNING.least_move / 2:
            return False
        self.warps[-1:] = np.linspace(latest, warp, len(ahead) + 1)
        return True

    def _wait_for(self, key: _Key) -> bool:
        """If a standing camera's key comes back where it was, something hid it meanwhile."""
        time, latest = len(self.warps), self.warps[-1]
        for later in range(time + 1, len(self._calm) + 1)[: TUNING.longest_gap]:
            if key.is_at(self._picture(later), latest):
                self.warps += [latest] * (later + 1 - time)
                return True
        return False

    def _recover(self, loss: _Loss) -> None:
        """If the key is back, the path since its loss must end there."""
        time, gap = len(self.warps) - 1, np.array(self.warps[loss.time - 1 :])
        if (warp := loss.key.locate(self._picture(time), gap[0])) is not None:
            if _is_near(warp, gap[-1], self._shape):
                errors = np.linspace(_STILL, np.linalg.inv(gap[-1]) @ warp, len(gap))
                self.warps[loss.time - 1 :] = scaled(gap @ errors)
            else:  # It followed whatever hid the key.
                self.warps[loss.time - 1 :] = np.linspace(gap[0], warp, len(gap))
            self._keys = loss.keys
        if warp is not None or len(gap) > TUNING.longest_gap:
            self._loss = None

    def _oldest_near(self, warp: np.ndarray) -> _Key | None:
        from_keys = warp @ np.array([key.to_first for key in self._keys])
        near = _is_near(from_keys, _STILL, self._shape)
        return self._keys[near.argmax()] if near.any() else None


def followed(picture: Pictures, calm: np.ndarray) -> np.ndarray:
    """The warp from the first picture into each. `calm` has a value for all but the first."""
    atlas = _Atlas(picture, calm)
    while len(atlas.warps) <= len(calm):
        atlas.advance()
    return np.array(atlas.warps)


def _apart(warps: np.ndarray, other: np.ndarray, shape: Shape) -> Any:
    return displacement(warps - other + _STILL, shape)


def _is_near(warps: np.ndarray, other: np.ndarray, shape: Shape) -> Any:
    return _apart(warps, other, shape) <= TUNING.key_distance * max(shape)


def _trust(
    previous: np.ndarray, frame: np.ndarray, back: np.ndarray, before: np.ndarray | None
) -> np.ndarray:
    """Low where the frame did not move with the rest. A followed object stays there in the next."""
    frame, earlier = smoothed(np.array([frame, warped(previous[None], back, frame.shape)[0]]))
    change, texture = smoothed(
        halved(np.array([(frame - earlier) ** 2, gradient_energy(frame)]), 2)
    )
    trust = known_or(1 / (1 + change / (texture + TUNING.least_noise**2)) ** 2, 1 / 2)
    return trust if before is None else (trust + before) / 2
