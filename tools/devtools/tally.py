"""Counts of test results, which add up across test runners."""

from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree


@dataclass
class Tally:
    passed: int = 0
    failed: int = 0
    skipped: int = 0

    @staticmethod
    def from_junit(report: Path) -> "Tally":
        """Reads the XML report that GoogleTest, lit and pytest can all write."""
        tally = Tally()
        for case in ElementTree.parse(report).iter("testcase"):
            outcomes = {child.tag for child in case}
            if outcomes & {"failure", "error"}:
                tally.failed += 1
            elif "skipped" in outcomes or case.get("status") == "notrun":
                tally.skipped += 1
            else:
                tally.passed += 1
        return tally

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            self.passed + other.passed, self.failed + other.failed, self.skipped + other.skipped
        )

    def __str__(self) -> str:
        skipped = f", {self.skipped} skipped" if self.skipped else ""
        return f"{self.passed} passed, {self.failed} failed{skipped}"

    @property
    def exit_status(self) -> int:
        """A run that tested nothing is a failure too."""
        return 0 if self.passed and not self.failed else 1
