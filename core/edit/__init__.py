"""The numerics behind the tools that edit a result."""
