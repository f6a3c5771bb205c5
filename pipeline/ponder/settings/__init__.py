"""What the operator decides: environment variables, and the `ponder.toml` file."""

from ponder.settings.config import Config, ModelConfig, StageConfig
from ponder.settings.environment import Settings

__all__ = ["Config", "ModelConfig", "Settings", "StageConfig"]
