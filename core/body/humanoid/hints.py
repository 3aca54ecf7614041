"""What the bones' names suggest. The words are those of the common conventions."""

import re
from collections import Counter
from dataclasses import dataclass

from ...model.rig import Rig

WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
SIDE_WORDS = {"l": 1, "left": 1, "lt": 1, "lf": 1, "r": -1, "right": -1, "rt": -1}
# The first pattern that a name's words match gives its part.
PARTS = {
    "marker": r"\b(end|nub|leaf|tip|site)$",
    "accessory": r"\b(hair|(pony|twin)?tail|skirt|wing|eye|ear|jaw|tongue|breast|bust|cape|cloth"
    r"|coat|prop|weapon|sword|shield|gun|armou?r|socket|attach|hold)s?\b",
    "helper": r"\b(ik|pole|target|ctrl|mch|helper|corrective|share|heel)\b",
    "twist": r"twist|\broll\b",
    "thumb": r"thumb",
    "index": r"index",
    "middle": r"middle|\bmid\b",
    "ring": r"\bring",
    "little": r"pinky|little",
    "finger": r"finger",
    "toe": r"\btoe|\bball\b",
    "forearm": r"(fore|lower|low) ?arm|arm lower|elbow",
    "upper arm": r"\barm\b|(upper|up)arm|shldr",
    "hand": r"\bhand\b|wrist",
    "thigh": r"thigh|(upper|up) ?leg|leg upper",
    "shin": r"\bshin|calf|knee|(lower|low) ?leg|leg lower",
    "foot": r"foot\b|ankle",
    "neck": r"neck",
    "head": r"\bhead$",
    "hips": r"\bhips?$|pelvis$",
}
COMMON = 0.9
AGREEMENT = 0.8  # the least share of bones that are named for the same side as their parent


@dataclass(frozen=True)
class Hint:
    part: str = ""
    side: int = 0  # 1 for left, and -1 for right


def _hint(words: list[str]) -> Hint:
    side = next((SIDE_WORDS[word] for word in reversed(words) if word in SIDE_WORDS), 0)
    phrase = " ".join(word for word in words if word not in SIDE_WORDS)
    part = next((part for part, form in PARTS.items() if re.search(form, phrase)), "")
    # A left hip may be a thigh, or half of the pelvis.
    return Hint("" if side and part == "hips" else part, side)


def hints(rig: Rig) -> list[Hint]:
    """One for each joint. All are empty if the names contradict the hierarchy."""
    names = [[w.lower() for w in WORD.findall(name.rpartition(":")[2])] for name in rig.names[1:]]
    # A word in nearly every name is the character's, as in "Gun_Girl_Hips".
    counts = Counter(word for words in names for word in set(words))
    common = {word for word, count in counts.items() if count > COMMON * len(names)}
    named = [Hint(), *(_hint([word for word in words if word not in common]) for words in names)]
    products = [named[joint].side * named[rig.parents[joint]].side for joint in range(1, len(rig))]
    agreeing, differing = products.count(1), products.count(-1)
    return named if agreeing >= AGREEMENT * (agreeing + differing) else [Hint()] * len(rig)
