"""What a run does to each file. A result is current while these and its input stay the same."""

import json
from dataclasses import asdict, dataclass
from typing import Any

from ..core.options import Options


@dataclass(frozen=True)
class Settings:
    options: Options
    bones: tuple[str, ...] = ()
    format: str = "blend"

    @property
    def suffixes(self) -> list[str]:
        """Of the files that go with a report."""
        return [".blend", ".png", *([".glb"] if self.format == "glb" else [])]

    def as_json(self) -> dict[str, Any]:
        return json.loads(json.dumps(asdict(self)))

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Settings":
        options = Options(**fields["options"] | {"pins": tuple(fields["options"]["pins"])})
        return cls(options, tuple(fields["bones"]), fields["format"])
