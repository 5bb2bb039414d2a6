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
