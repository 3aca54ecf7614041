"""What a run does to each file. A result is current while these and its input stay the same."""

import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from ..core.exporting import Exporting
from ..core.options import Options
from ..core.retargeting import Retargeting
from ..core.splitting import Splitting
from ..scene.importers.readers import Dialect

EXPORTS = ("glb", "fbx")
SUFFIXES = (".blend", ".png", *(f".{name}" for name in EXPORTS), ".json")


@dataclass(frozen=True)
class Settings:
    """A new field, here or in a part, needs a default that does what was done without it."""

    options: Options = field(default_factory=Options)
    bones: tuple[str, ...] = ()
    format: str = "blend"  # or the exports, with commas between them
    bvh: Dialect = field(default_factory=Dialect)
    interpolation: str = "LINEAR"  # of the exports
    split: bool = False
    splitting: Splitting = field(default_factory=Splitting)
    exporting: Exporting = field(default_factory=Exporting)
    height: float = 0  # in metres, of each input's tallest figure; 0 leaves it
    combined: bool = False  # whether the exports will be merged with those of other inputs
    rooted: bool = False  # whether one of those has root motion, so that all need a root bone
    onto: str = ""  # the absolute path of the character that the clips land on
    onto_digest: str = ""
    retargeting: Retargeting = field(default_factory=Retargeting)
    catalog: str = ""  # with `--as-assets`: the input's folder

    @property
    def exports(self) -> list[str]:
        return [name for name in EXPORTS if name in self.format.split(",")]

    @property
    def suffixes(self) -> list[str]:
        """Of the files that go with a report."""
        return [".blend", ".png", *(f".{name}" for name in self.exports)]

    @property
    def reserved(self) -> list[str]:
        """The suffixes under which a result's name must be free. An FBX is often its input."""
        return [suffix for suffix in SUFFIXES if suffix != ".fbx" or suffix in self.suffixes]

    @property
    def revision(self) -> int:
        """Of the method that these settings use. Raising it has the earlier results redone."""
        options = self.options
        if self.onto:
            return 6
        if self.split:
            return 5
        if options.method == "PLAYBACK":
            return 4
        return 3 if options.lock_feet or options.stands_alone else 1

    def matches(self, stored: dict[str, Any]) -> bool:
        """Whether a report's settings ask for the same result."""
        if not self.options.by_tolerance:  # there are no breakdowns then
            options = stored["options"] | {"breakdowns": self.options.breakdowns}
            stored = stored | {"options": options}
        if stored["onto"] and self.onto:  # a character counts by its digest, wherever it lies
            stored = stored | {"onto": self.onto}
        return stored == self.as_json()

    def for_input(self, path: Path) -> "Settings":
        """Without what has no effect on this kind of file."""
        return self if path.suffix.lower() == ".bvh" else replace(self, bvh=Dialect())

    def as_json(self) -> dict[str, Any]:
        return json.loads(json.dumps(asdict(self)))

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Settings":
        """The inverse of `as_json`, by which a worker gets its settings."""
        parts = {
            "options": Options(**_tupled(fields["options"])),
            "bvh": Dialect(**_tupled(fields["bvh"])),
            "splitting": Splitting(**fields["splitting"]),
            "retargeting": Retargeting(**fields["retargeting"]),
            "exporting": Exporting(**fields["exporting"]),
        }
        return cls(**{**_tupled(fields), **parts})


def _tupled(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(v) if isinstance(v, list) else v for name, v in fields.items()}
