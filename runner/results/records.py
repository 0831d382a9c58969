"""Stored records to typed values, and settings to YAML."""

import json
from pathlib import Path
from typing import Any, TypeVar

import yaml

from runner.core.errors import RunnerError, SettingError
from runner.core.result import FORMAT
from runner.core.typed import parse

T = TypeVar("T")


def read_record(kind: type[T], file: Path) -> T:
    try:
        data = json.loads(file.read_bytes())
        if isinstance(data, dict) and data.get("format", FORMAT) != FORMAT:
            raise RunnerError(
                f"{file} has format {data['format']}, and this release reads up to {FORMAT}. "
                "Upgrade the runner."
            )
        return parse(kind, data, lenient=True)
    except OSError as error:
        raise RunnerError(f"{file} can't be read: {error.strerror}") from None
    except (ValueError, SettingError) as error:
        raise RunnerError(f"{file} is damaged: {str(error).strip()}") from None


def to_yaml(config: Any) -> str:
    dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
    return str(yaml.dump(config, Dumper=dumper, sort_keys=False, allow_unicode=True))
