"""What the user asked of a video, apart from the model's settings."""

from dataclasses import dataclass, field

from robustmf._video.events import EventRules

ALWAYS = ("background.png", "events.csv", "frames.csv", "objects.csv", "tracks.csv")


@dataclass(frozen=True)
class Request:
    """`outputs` names the optional files and folders; `padding` is in seconds around a clip."""

    outputs: tuple[str, ...] = ("mask.mkv", "preview.mp4")
    rules: EventRules = field(default_factory=EventRules)
    padding: float = 2.0

    def __post_init__(self) -> None:
        if not self.padding >= 0:
            raise ValueError(f"padding must be 0 or more, not {self.padding!r}")
