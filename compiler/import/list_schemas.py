"""Writes the rows of the table in Schemas.cpp, from the pinned onnx package."""

import sys
from pathlib import Path

from onnx import defs

rows = []
for schema in sorted(defs.get_all_schemas_with_history(), key=lambda s: (s.name, s.since_version)):
    if not schema.domain:
        attributes = " ".join(sorted(schema.attributes))
        counts = f"{schema.since_version}, {schema.max_input}, {schema.max_output}"
        rows.append(f'{{"{schema.name}", {counts}, "{attributes}"}},\n')
Path(sys.argv[1]).write_text("".join(rows))
