"""What an audit reports."""

from pydantic import BaseModel, computed_field


class Finding(BaseModel):
    """The result of one check."""

    check: str
    summary: str
    faults: list[str] = []
    figures: dict[str, float] = {}


class Audit(BaseModel):
    """The results of all the checks."""

    findings: list[Finding]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def passed(self) -> bool:
        """Whether no check found a fault."""
        return not any(finding.faults for finding in self.findings)

    def __repr__(self) -> str:
        """A line for each check, and one for each of its first faults."""
        lines = []
        for each in self.findings:
            lines.append(f"{'FAULT' if each.faults else 'ok':<6}{each.check}: {each.summary}")
            lines += [f"        {fault}" for fault in each.faults[:10]]
        return "\n".join([*lines, f"The dataset {'passes' if self.passed else 'FAILS'} its audit."])
