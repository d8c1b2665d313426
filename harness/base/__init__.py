"""What every layer needs: errors, limits, packed arrays, digests and labels."""

from harness.base import limits as limits
