"""What every group of settings is made of."""

from collections.abc import Callable
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, field_validator
from pydantic_core import PydanticCustomError

Seed = Annotated[int, Field(ge=0, lt=2**31)]
Ratio = Annotated[float, Field(ge=0, allow_inf_nan=True)]


def setting(default: Any, description: str, **limits: Any) -> Any:
    """Declares a setting with its `default`, its help `description`, and `limits` like `ge=1`."""
    return Field(default, description=description, **limits)


class Section(BaseModel):
    """Holds checked, frozen settings. Each field declared with `setting` is a keyword argument."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @field_validator("*", mode="wrap")
    @classmethod
    def _no_truth_as_number(cls, value: Any, validate: Callable[[Any], Any]) -> Any:
        result = validate(value)
        if isinstance(value, bool) and not isinstance(result, bool):
            raise PydanticCustomError("truth_as_number", "a number")
        return result


Settings = Section  # Its public name, for the settings of a user's own method.
