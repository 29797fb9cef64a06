"""The coding agents' programs that gauged reads. `registry` is the only way to one."""
