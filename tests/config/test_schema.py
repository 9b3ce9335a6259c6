import json
from pathlib import Path

import jsonschema
import pytest
import yaml

from softsensor.config import load
from softsensor.config.schema import schema

FOLDER = Path(__file__).parents[2] / "config"


def test_the_committed_schema_is_current():
    renew = "python -m softsensor.config.schema > config/softsensor.schema.json"
    assert json.loads((FOLDER / "softsensor.schema.json").read_text()) == schema(), renew


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.yaml")), ids=lambda path: path.name)
def test_each_example_loads_and_fits_the_schema(path):
    assert load(path).sensors
    jsonschema.validate(yaml.safe_load(path.read_bytes()), schema())


@pytest.mark.parametrize(
    "sensor", [{}, {"inputs": ["a"], "publish_every": 5}, {"inputs": ["a"], "limit": {}}]
)
def test_the_schema_marks_mistakes(sensor):
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"sensors": {"butane": sensor}}, schema())
