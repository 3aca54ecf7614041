"""Results as assets: marking them for a library, and applying them from one."""
