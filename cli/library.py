"""`--as-assets`: the output folder as an asset library."""

from dataclasses import replace
from pathlib import PurePosixPath

from ..formats import catalogs
from ..formats.whole_file import write_whole
from .locks import locked
from .outputs import Conversion, Folder

TOP = "Clips"  # the catalog of the inputs that lie in no subfolder


def catalogued(jobs: list[Conversion], folder: Folder) -> list[Conversion]:
    """The jobs, each with its input's folder as its catalog, which is in the library by then."""
    names = [PurePosixPath(job.name).parent for job in jobs]
    wanted = [str(name) if name.parts else TOP for name in names]
    path = (folder.path / catalogs.FILE_NAME).resolve()  # a studio may link to a shared file
    with locked(folder.claims / "catalogs"):
        before = path.read_bytes() if path.exists() else b""
        if (after := catalogs.with_folders(before, wanted)) != before:
            write_whole(path, after)
    pairs = zip(jobs, wanted, strict=True)
    return [replace(job, settings=replace(job.settings, catalog=name)) for job, name in pairs]
