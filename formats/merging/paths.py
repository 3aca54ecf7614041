"""What makes a node the same in two files: the names on the way down to it."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping

from ...core.errors import KeyposeError

NodePath = tuple[str, ...]


def node_paths(
    names: Mapping[int, str], parents: Mapping[int, int], bones: Collection[int]
) -> dict[int, NodePath]:
    """Armatures go by a number, since importers name them after the file. So do namesakes."""
    armatures = {parents[bone] for bone in bones if bone in parents} - {*bones}
    paths: dict[int, NodePath] = {}
    namesakes: Counter[NodePath] = Counter()

    def path_of(node: int) -> NodePath:
        if node not in paths:
            above = path_of(parents[node]) if node in parents else ()
            name = "" if node in armatures else names[node]
            namesakes[*above, name] += 1
            paths[node] = (*above, str(namesakes[*above, name]), name)
        return paths[node]

    return {node: path_of(node) for node in names}


def check_in_model(
    moved: Iterable[NodePath], model_paths: Collection[NodePath], format_name: str
) -> None:
    for path in moved:
        if path not in model_paths:
            raise KeyposeError(
                'The combined {} has no "{}", or has it under another parent',
                format_name,
                path[-1] or "Armature",
            )
