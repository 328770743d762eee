"""Re-exports what has moved to `foresay.api.stacks`."""

from foresay.api.stacks import secret_path, stack_outputs, stack_settings, upload_variant

__all__ = ["secret_path", "stack_outputs", "stack_settings", "upload_variant"]
