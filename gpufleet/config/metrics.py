"""`gpufleet:metrics`."""

from typing import Annotated, Any

from pydantic import Field, PlainSerializer, PlainValidator, TypeAdapter

from gpufleet.config.fields import Flag, Model, between


class MetricsConfig(Model):
    """A history of the GPUs' use, in a Prometheus."""

    retention_days: Annotated[int, between(1, 730)] = Field(examples=[90])
    """The number of days of history that Prometheus keeps for `gpufleet usage`."""


def _flag_or_map(value: Any) -> bool | MetricsConfig:
    """A plain union would report each mistake twice, once for each of its members."""
    is_map = isinstance(value, dict | MetricsConfig)
    return MetricsConfig.model_validate(value) if is_map else TypeAdapter(Flag).validate_python(value)


Metrics = Annotated[
    bool | MetricsConfig,
    PlainValidator(_flag_or_map, json_schema_input_type=bool | MetricsConfig),
    PlainSerializer(lambda value: value),
]
