"""A dataset's Croissant 1.0 metadata (https://mlcommons.org/croissant)."""

import json
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from capture.dataset.index import CROISSANT, SPLITS, Index, split_file
from capture.features import FEATURES
from capture.output import whole_file
from capture.stored import sha256

_TERMS = (
    "citeAs column extract field fileObject fileProperty fileSet format includes isLiveDataset "
    "jsonPath key md5 parentField path recordSet references regex repeated replace separator "
    "source subField transform"
)
_CONTEXT = {
    "@language": "en",
    "@vocab": "https://schema.org/",
    "sc": "https://schema.org/",
    "cr": "http://mlcommons.org/croissant/",
    "rai": "http://mlcommons.org/croissant/RAI/",
    "dct": "http://purl.org/dc/terms/",
    "conformsTo": "dct:conformsTo",
    "data": {"@id": "cr:data", "@type": "@json"},
    "dataType": {"@id": "cr:dataType", "@type": "@vocab"},
    "examples": {"@id": "cr:examples", "@type": "@json"},
} | {term: f"cr:{term}" for term in _TERMS.split()}
_ADDED = {
    "weight": "How many of the run's rows this one stands for; above 1 where an attack is thinned",
    "run_id": "The run's folder under runs/",
}


def _data_type(kind: pa.DataType) -> str:
    if pa.types.is_integer(kind):
        return "sc:Integer"
    if pa.types.is_floating(kind):
        return "sc:Float"
    return "sc:Date" if pa.types.is_timestamp(kind) else "sc:Text"


def _record_set(split: str, path: Path) -> dict[str, Any]:
    fields = [
        {
            "@type": "cr:Field",
            "@id": f"{split}/{column.name}",
            "name": column.name,
            "description": _ADDED.get(column.name) or FEATURES[column.name].description,
            "dataType": _data_type(column.type),
            "source": {"fileObject": {"@id": path.name}, "extract": {"column": column.name}},
        }
        for column in pq.read_schema(path)
    ]
    return {"@type": "cr:RecordSet", "@id": split, "name": split, "field": fields}


def write_croissant(folder: Path, index: Index) -> None:
    """Describe the splits' tables."""
    paths = {split: split_file(folder, split) for split in SPLITS}
    document = {
        "@context": _CONTEXT,
        "@type": "sc:Dataset",
        "conformsTo": "http://mlcommons.org/croissant/1.0",
        "name": f"gridrange-{index.campaign}",
        "description": f"Labelled flows from an emulated smart grid. {index.description}".strip(),
        "version": version("gridrange"),
        "datePublished": datetime.now(UTC).date().isoformat(),
        "distribution": [
            {
                "@type": "cr:FileObject",
                "@id": path.name,
                "name": path.name,
                "contentUrl": path.name,
                "encodingFormat": "application/x-parquet",
                "sha256": sha256(path),
            }
            for path in paths.values()
        ],
        "recordSet": [_record_set(split, path) for split, path in paths.items()],
    }
    with whole_file(folder / CROISSANT, overwrite=True) as scratch:
        scratch.write_text(json.dumps(document, indent=1) + "\n")
