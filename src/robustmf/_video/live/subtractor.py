"""The running model behind the interface of OpenCV's background subtractors."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from robustmf._engine.state import fitted
from robustmf._files.saving import SaveMixin
from robustmf._video.live.running import RunningModel
from robustmf._video.model.scene import View
from robustmf._video.options import check_sensitivity, plain_frame
from robustmf._video.tuning import TUNING

# MOG2's default threshold on the squared standard misfit.
_USUAL_THRESHOLD = 16.0


class BackgroundSubtractor(SaveMixin):
    """The model of `separate_video`, fitted to past frames alone, with OpenCV's interface.

    Each call judges its frame and takes a few steps of the next fit, so that none stalls. A new
    scene, or a frame of another size or type, starts the model again.

    Parameters
    ----------
    history : how many frames back the model remembers. What stays put for about half as long
        becomes background; someone who stands and stirs stays foreground for several times as long.
    sensitivity : from 0 to 1; higher marks fainter objects, and more noise.
    detectShadows : whether to give shadows a value of their own. They are never foreground.
    shadowValue : that value.
    shadowThreshold : the least share of the light that counts as shadow.

    Examples
    --------
    >>> subtractor = robustmf.BackgroundSubtractor()
    >>> for frame in robustmf.datasets.make_video(20, 48, 64, random_state=0).frames:
    ...     mask = subtractor.apply(frame)
    >>> np.unique(mask).tolist()
    [0, 255]
    """

    _model: RunningModel | None = fitted("The present scene.")
    _latest: View | None = fitted("The last frame, at the working size.")

    def __init__(
        self,
        history: int = 500,
        sensitivity: float = 0.5,
        *,
        detectShadows: bool = False,
        shadowValue: int = 127,
        shadowThreshold: float = 0.25,
    ) -> None:
        check_sensitivity(sensitivity)
        self.sensitivity = sensitivity
        self.setHistory(history)
        self.setDetectShadows(detectShadows)
        self.setShadowValue(shadowValue)
        self.setShadowThreshold(shadowThreshold)
        self.clear()

    def apply(
        self, image: ArrayLike, fgmask: np.ndarray | None = None, learningRate: float = -1
    ) -> NDArray[np.uint8]:
        """Return the frame's mask: uint8, 255 for foreground and 0 elsewhere.

        The frame is grey, or has its colours last in any order. A `learningRate` of 0 freezes the
        scene's model, 1 starts again from this frame, one in between remembers its
        inverse in frames, and a negative one remembers `history`. `fgmask` receives a copy.
        """
        if not learningRate <= 1:
            raise ValueError(f"learningRate must be at most 1, not {learningRate!r}")
        frame, model = plain_frame(image, "the frame"), self._model
        history = 1 / learningRate if learningRate > 0 else self.history
        if (
            model is None
            or (frame.shape, frame.dtype.str) != (model.shape, model.dtype)
            or (learningRate and (history <= 1 or model.is_left_by(frame)))
        ):
            model = self._model = RunningModel.of(frame)
        view, support = model.locate(frame)
        scene = model.scene(self.sensitivity)
        found = scene.judge(view)
        mask = found.mask * np.uint8(255)
        if self.detectShadows:
            mask[scene.shadows(view, found, self.shadowThreshold)] = self.shadowValue
        if learningRate:
            model.learn(view, support, found, history)
        self._latest = View(view.planes, warp=model.warp if learningRate else view.warp)
        if fgmask is not None:
            fgmask[...] = mask
        return mask

    def getBackgroundImage(self, backgroundImage: np.ndarray | None = None) -> np.ndarray:
        """The latest frame as it would be without its foreground."""
        if self._model is None or self._latest is None:
            raise ValueError("there is no background until a frame has been applied")
        scene = self._model.scene(self.sensitivity)
        background = scene.background(self._latest, scene.coordinates(self._latest))
        if backgroundImage is not None:
            backgroundImage[...] = background
        return background

    def clear(self) -> None:
        """Forget every frame."""
        self._model = self._latest = None

    def getHistory(self) -> int:
        return self.history

    def setHistory(self, history: int) -> None:
        if not isinstance(history, int | np.integer) or history < 1:
            raise ValueError(
                f"history must be a whole number of frames, 1 or more, not {history!r}"
            )
        self.history = history

    def getVarThreshold(self) -> float:
        """The sensitivity on MOG2's scale: 16 is the default, and higher marks less."""
        return _USUAL_THRESHOLD * TUNING.sensitivity_range ** (2 - 4 * self.sensitivity)

    def setVarThreshold(self, varThreshold: float) -> None:
        """Set the sensitivity on MOG2's scale, which is held between 1 and 256."""
        if not varThreshold > 0:
            raise ValueError(f"varThreshold must be above 0, not {varThreshold!r}")
        shift = math.log(varThreshold / _USUAL_THRESHOLD, TUNING.sensitivity_range) / 4
        self.sensitivity = min(max(0.5 - shift, 0.0), 1.0)

    def getDetectShadows(self) -> bool:
        return self.detectShadows

    def setDetectShadows(self, detectShadows: bool) -> None:
        self.detectShadows = bool(detectShadows)

    def getShadowValue(self) -> int:
        return self.shadowValue

    def setShadowValue(self, value: int) -> None:
        if value not in range(256):
            raise ValueError(f"the shadow value must be a whole number to 255, not {value!r}")
        self.shadowValue = int(value)

    def getShadowThreshold(self) -> float:
        return self.shadowThreshold

    def setShadowThreshold(self, threshold: float) -> None:
        if not 0 <= threshold <= 1:
            raise ValueError(f"the shadow threshold must be from 0 to 1, not {threshold!r}")
        self.shadowThreshold = threshold
