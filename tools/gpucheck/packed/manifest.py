"""What a pack holds. Its files are named by their paths in it."""

import json
from dataclasses import asdict, dataclass, field

VERSION = 1
NAME = "manifest.json"


@dataclass
class Expected:
    file: str
    rtol: float
    atol: float


@dataclass
class Run:
    inputs: list[str]
    outputs: list[Expected]


@dataclass
class Case:
    name: str
    artifact: str
    runs: list[Run]


@dataclass
class Race:
    """An artifact that is timed beside a peer: a `network` of networks.py, or a square product."""

    name: str
    artifact: str
    precision: str
    network: str = ""
    side: int = 0
    runs: list[Run] = field(default_factory=list)


@dataclass
class Manifest:
    targets: list[str]
    cases: list[Case]
    races: list[Race]
    version: int = VERSION

    def encode(self) -> str:
        return json.dumps(asdict(self), indent=1)

    @staticmethod
    def decode(text: str) -> "Manifest":
        fields = json.loads(text)
        if fields["version"] != VERSION:
            raise ValueError(f"the manifest has version {fields['version']}, not {VERSION}")
        for entry in fields["cases"] + fields["races"]:
            entry["runs"] = [
                Run(run["inputs"], [Expected(**output) for output in run["outputs"]])
                for run in entry["runs"]
            ]
        cases, races = [Case(**x) for x in fields["cases"]], [Race(**x) for x in fields["races"]]
        return Manifest(fields["targets"], cases, races)
