"""Write the reference page of flow columns: `python -m capture.feature_docs > docs/features.md`."""

from capture.columns import CIC, CICFLOWMETER
from capture.features import CATEGORIES, FEATURES, GROUPS, SCHEMA_VERSION, names

_INTRODUCTION = f"""# Flow columns

These are the columns of the `all` set, in format version {SCHEMA_VERSION}.
[Flows](flows.md) gives the definitions and the other sets' units.
`python -m capture.feature_docs` writes this page from the table in `capture/features.py`.
"""


def _line(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def _headers_of(name: str, column_set: dict[str, str]) -> str:
    return ", ".join(f"`{header}`" for header, feature in column_set.items() if feature == name)


def page() -> str:
    """The page, in Markdown."""
    lines = [_INTRODUCTION]
    for group, summary in GROUPS.items():
        sets = {"cic": CIC, "cicflowmeter": CICFLOWMETER} if group in ("identity", "cic") else {}
        titles = ["Column", "Type", "Unit", "Meaning", *(f"In `{name}`" for name in sets)]
        lines += [f"## `{group}`\n\n{summary}.\n", _line(*titles), _line(*["---"] * len(titles))]
        for name in names(group):
            feature = FEATURES[name]
            others = (_headers_of(name, column_set) for column_set in sets.values())
            lines.append(
                _line(f"`{name}`", feature.type, feature.unit, feature.description, *others)
            )
        lines.append("")
    lines += ["## Categories\n", _line("Column", "Values"), _line("---", "---")]
    lines += [_line(f"`{name}`", ", ".join(values)) for name, values in CATEGORIES.items()]
    return "\n".join(lines)


if __name__ == "__main__":
    print(page())
