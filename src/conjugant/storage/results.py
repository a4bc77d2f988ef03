"""A result's folder: index.html, results.json and draws.nc. A set has such a folder for each."""

import io
import json
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from conjugant.core.draws import Progress
from conjugant.core.errors import InputError
from conjugant.io import folders
from conjugant.results.ranking import Ranking
from conjugant.results.result import Result, ResultSet
from conjugant.storage import ranking
from conjugant.storage.document import DrawsFile, from_document, members, strict_json, to_document

type Saved = Result | ResultSet | Ranking

PAGE, RESULTS, DRAWS = FILES = ("index.html", "results.json", "draws.nc")


def save(whole: Saved, folder: str | PathLike[str], progress: Progress | None = None) -> Path:
    """Write the pages, the results and the draws, whole or not at all. Returns the front page."""
    if isinstance(whole, Ranking):
        check_destination(folder)
        files = _pages(whole, progress) | {
            RESULTS: strict_json(ranking.to_document(whole)).encode()
        }
        folders.write_folder(folder, files, supersedes=FILES)
        return Path(folder) / PAGE
    places = _places(whole)
    folders.check_folder(folder, [PAGE, RESULTS, *(place + PAGE for place in places)])
    files = _pages(whole, progress)
    listed: list[DrawsFile | None] = []
    for result, place in zip(members(whole), places, strict=True):
        own = None
        if result.draws is not None:
            files[place + DRAWS] = _netcdf(result.draws)
            own = DrawsFile(DRAWS, folders.digest(files[place + DRAWS]))
        files[place + RESULTS] = strict_json(to_document(result, [own])).encode()
        listed.append(own and replace(own, path=place + DRAWS))
    if isinstance(whole, ResultSet):
        files[RESULTS] = strict_json(to_document(whole, listed)).encode()
    folders.write_folder(folder, files, supersedes=FILES)
    return Path(folder) / PAGE


def load(path: str | PathLike[str]) -> Saved:
    """Read back what `save` wrote, draws included, from its folder or its results.json."""
    source = _results_file(path)
    with folders.locked(source.parent):
        try:
            document = json.loads(source.read_bytes())
            if ranking.is_ranking(document):
                return ranking.from_document(document)
            whole, files = from_document(document)
            results = [
                _with_draws(result, file and _read_draws(source.parent, file))
                for result, file in zip(members(whole), files, strict=True)
            ]
        except InputError:
            raise
        except (ValueError, RecursionError, msgspec.MsgspecError) as error:
            raise InputError(f"{source} is damaged or not a Conjugant result: {error}.") from None
    return replace(whole, results=tuple(results)) if isinstance(whole, ResultSet) else results[0]


def redraw(path: str | PathLike[str], progress: Progress | None = None) -> tuple[Saved, Path]:
    """Draw a saved result's pages again, leaving its other files as they are."""
    folder = _results_file(path).parent
    inner = folder.resolve()
    # The pages of a set's member are on the books of the set's folder.
    in_set = folders.wrote(inner.parent, f"{inner.name}/{RESULTS}")
    root, place = (inner.parent, f"{inner.name}/") if in_set else (folder, "")
    with folders.locked(root):
        whole = load(path)
        folders.check_folder(root, [place + PAGE])
        pages = _pages(whole, progress, in_set)
        folders.write_folder(root, {place + name: page for name, page in pages.items()})
    return whole, folder / PAGE


def check_destination(folder: str | PathLike[str], labels: Iterable[str] = ()) -> None:
    """Refuse a folder before sampling. `labels` name a set's members, as "flat" or "flat-smc"."""
    places = ["", *(f"{label}/" for label in labels)]
    folders.check_folder(folder, [place + name for place in places for name in FILES])


def _pages(
    whole: Saved, progress: Progress | None, in_set: bool = False
) -> dict[str, folders.Content]:
    if isinstance(whole, Ranking):
        from conjugant.reports.model_ranking import ranking_page

        return {PAGE: ranking_page(whole).encode(errors="replace")}
    from conjugant.reports.overview import overview_page
    from conjugant.reports.report import report_page

    pages = {}
    places = _places(whole)
    for result, place in zip(members(whole), places, strict=True):
        if progress:
            progress(f"drawing the report on {result.variant}")
        pages[place + PAGE] = report_page(result, f"../{PAGE}" if place or in_set else None)
    if isinstance(whole, ResultSet):
        pages[PAGE] = overview_page(whole, [place + PAGE for place in places])
    return {name: page.encode(errors="replace") for name, page in pages.items()}


def _places(whole: Result | ResultSet) -> list[str]:
    """Each result's subfolder, with its slash: "flat/", or "flat-smc/" among several samplers."""
    if isinstance(whole, Result):
        return [""]
    samplers = [result.sampling.sampler if result.sampling else "" for result in whole]
    several = len(set(samplers) - {""}) > 1
    places, seen = [], Counter[str]()
    for result, sampler in zip(whole, samplers, strict=True):
        label = f"{result.variant} {sampler if several else ''}"
        stem = "-".join(re.findall("[a-z0-9]+", label.lower()))[:80] or "result"
        seen[stem] += 1
        places.append(f"{stem}/" if seen[stem] == 1 else f"{stem}_{seen[stem]}/")
    return places


def _results_file(path: str | PathLike[str]) -> Path:
    source = Path(path) / RESULTS if Path(path).is_dir() else Path(path)
    # A kill may have left files moved aside, in a save of this result or of its set.
    for folder in source.resolve().parents[:2]:
        folders.recover(folder)
    if not source.is_file():
        raise InputError(f"There is no saved result at {source}.")
    return source


def _with_draws(result: Result, tree: Any) -> Result:
    for entry in result.exhibits.entries if tree is not None else ():
        try:
            tree["posterior"][entry.variable].values[0, 0, *entry.index]
        except LookupError:
            raise ValueError(f"its draws do not hold {entry.label}") from None
    return replace(result, draws=tree)


def _netcdf(tree: Any) -> bytes:
    """`tree.to_netcdf` would first import Dask's scheduler, which takes longer than the writing."""
    from xarray.backends import H5NetCDFStore

    buffer = io.BytesIO()
    with H5NetCDFStore.open(buffer, mode="w") as store:
        for node in tree.subtree:
            group = store if node is tree else store.get_child_store(node.relative_to(tree))
            _storable(node.to_dataset(inherit=False)).dump_to_store(group)
    return buffer.getvalue()


def _storable(dataset: Any) -> Any:
    """Labels of a type that netCDF lacks, such as dates, periods or intervals, become text."""
    texts = {
        name: (labels.dims, [str(label) for label in labels.to_index()])
        for name, labels in dataset.coords.items()
        if labels.ndim == 1 and not (isinstance(labels.dtype, np.dtype) and labels.dtype != object)
    }
    return dataset.drop_vars(texts).assign_coords(texts)


def _read_draws(folder: Path, file: DrawsFile) -> Any:
    import xarray as xr

    path = folder / file.path
    if not (folders.is_inside(file.path) and path.is_file()):
        raise InputError(f"The saved result is damaged: its draws, {path}, are missing.")
    content = path.read_bytes()
    if folders.digest(content) != file.sha256:
        raise InputError(f"{path} is damaged, or holds other draws than {RESULTS} was saved with.")
    return xr.load_datatree(io.BytesIO(content), engine="h5netcdf")
